"""Builds a cell that has no namespaces."""

import os

from turngate.policy.access import AccessTable
from turngate.sandbox.helper.plain import Descendants
from turngate.sandbox.linux import kernel, landlock, mounts
from turngate.sandbox.linux.attribute_calls import AttributeCalls
from turngate.sandbox.linux.bare.files import BareNameCalls, ClaimingDelegate
from turngate.sandbox.linux.bare.processes import BareProcessCalls
from turngate.sandbox.linux.bare.shared_folders import SharedFolderTable
from turngate.sandbox.linux.bare.sockets import SharedNetworkSockets
from turngate.sandbox.linux.cell import Cell
from turngate.sandbox.linux.file_guard import FileGuard
from turngate.sandbox.linux.move_calls import MoveCalls
from turngate.sandbox.linux.peers import Peers
from turngate.sandbox.linux.shortcuts import Shortcuts

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_CAP_DAC_OVERRIDE, _CAP_FOWNER = 1, 3


class BareCell(Cell, Descendants):
    has_namespaces = False

    def __init__(self, plan: dict[str, Any], session: str) -> None:
        super().__init__(plan, session)
        kernel.prctl(kernel.PR_SET_CHILD_SUBREAPER, 1)
        # If the keeper dies, this process has to end the command: no namespace goes down with it.
        self.lifeline = kernel.open_process(os.getppid())
        # In a container, root's workspace is often another user's. The listener writes only what the policy allows.
        self.listener_capabilities = (_CAP_DAC_OVERRIDE, _CAP_FOWNER) if plan["has_foreign_root"] else ()
        lookup_port = self.listen_for_the_host(("127.0.0.1", 0))

        witness, marks = self.witness, self.marks
        table = SharedFolderTable(plan["rules"], plan["globs"], f"{session}/claims")
        guard = FileGuard(
            witness, table, AccessTable({"/": mounts.READ_ONLY}), marks, plan["granted"], has_mounts=False
        )
        delegate = ClaimingDelegate(witness.caller, table)
        BareNameCalls(witness, guard, delegate, marks, plan["readable"])
        MoveCalls(witness, guard, delegate, Shortcuts(), {})
        AttributeCalls(witness, guard, delegate)
        BareProcessCalls(witness, self)
        peers = Peers(witness, marks, self.proxy_port, has_own_network=False)
        self.sockets = sockets = SharedNetworkSockets(witness, guard, delegate, peers, self.processes)
        if lookup_port:
            sockets.close_network(lookup_port)

    def signal(self, target: int, number: int) -> None:
        # `os.kill` keeps the interpreter's lock, which the listener needs to answer.
        kernel.call("kill", target, number)

    def apply_landlock(self) -> None:
        landlock.allow_only_reading(self.plan["readable"], [*mounts.DEVICE_FILES, *self.plan["devices"]])
