"""Builds a cell out of namespaces. This is its PID 1."""

import os
from _signal import SIGKILL
from _socket import socket
from _struct import pack
from fcntl import ioctl

from turngate.policy.access import READ, WRITE, AccessTable
from turngate.sandbox.helper.meter import all_processes
from turngate.sandbox.linux import kernel, landlock, mounts, process_ids
from turngate.sandbox.linux.attribute_calls import AttributeCalls
from turngate.sandbox.linux.cell import Cell
from turngate.sandbox.linux.delegate import Delegate
from turngate.sandbox.linux.file_guard import WRITABLE_MOUNTS, FileGuard
from turngate.sandbox.linux.lacks import Lacks
from turngate.sandbox.linux.look_calls import LookCalls
from turngate.sandbox.linux.move_calls import MoveCalls
from turngate.sandbox.linux.name_calls import NameCalls
from turngate.sandbox.linux.peers import Peers
from turngate.sandbox.linux.process_calls import ProcessCalls
from turngate.sandbox.linux.shortcuts import MountShortcuts
from turngate.sandbox.linux.socket_broker import SocketBroker
from turngate.sandbox.linux.socket_calls import SocketCalls, may_take_descriptors

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_SET_INTERFACE_FLAGS, _UP_AND_RUNNING = 0x8914, 0x41
# Above those that the kernel hands out, so that the proxy does not take the number of a server on the host.
_SPARE_PORTS = range(61700, 65500)


class NamespaceCell(Cell):
    has_namespaces = True
    # Enough to read any caller's memory and to take down a granted folder's mount. Not to pass a file's mode.
    listener_capabilities = (kernel.CAP_SYS_PTRACE, kernel.CAP_SYS_ADMIN)

    def __init__(self, plan: dict[str, Any], session: str, number: int) -> None:
        kernel.prctl(kernel.PR_SET_PDEATHSIG, SIGKILL)
        super().__init__(plan, session)
        resolver = None if plan["open_network"] else f"127.53.{number // 250 % 250}.{number % 250 + 1}"
        if resolver:
            _start_loopback()
            self.listen_for_the_host((resolver, 53), _SPARE_PORTS[number % len(_SPARE_PORTS)])
        process_ids.limit(plan["processes"], number)
        host_tree = mounts.build(plan["steps"], plan["pins"], resolver)

        witness = self.witness
        mounted = AccessTable({path: kind for kind, path, _ in plan["steps"] if kind != mounts.LINK})
        guard = FileGuard(witness, AccessTable(plan["rules"], plan["globs"]), mounted, self.marks, plan["granted"])
        delegate = Delegate(host_tree, witness.caller)
        shortcuts = MountShortcuts(witness.caller, guard)
        MoveCalls(witness, guard, delegate, shortcuts, plan["stores"])
        NameCalls(witness, guard, delegate, shortcuts, sees_reads=plan["sees_reads"])
        AttributeCalls(witness, guard, delegate)
        if plan["answers_access"] or plan["sees_reads"]:
            LookCalls(witness, guard, delegate, sees_reads=plan["sees_reads"])
        ProcessCalls(witness)
        peers = Peers(witness, self.marks, self.proxy_port, has_own_network=bool(resolver))
        if landlock.abi_version() >= landlock.SOCKETS_ABI and may_take_descriptors():
            self.sockets = SocketCalls(witness, guard, delegate, peers)
        else:
            self.sockets = SocketBroker(witness, guard, delegate, peers, all_processes)

    def apply_landlock(self) -> None:
        steps = self.plan["steps"]
        if landlock.abi_version() < landlock.RENAME_ABI and any(source == READ for _, _, source in steps):
            raise OSError("without Landlock, a device that may be read could be written too")
        writable = [path for kind, path, source in steps if kind in WRITABLE_MOUNTS or source == WRITE]
        writable += (*mounts.DEVICE_FILES, "/dev/pts", *self.plan["special_files"])
        landlock.restrict_writing(writable, shares_host_network=self.plan["open_network"])

    def kill_all(self, leader: int) -> None:
        assert os.getpid() == 1, "outside a PID namespace of its own this would reach the user's processes"
        try:
            os.kill(-1, SIGKILL)
        except ProcessLookupError:
            pass

    def processes(self) -> dict[int, list[bytes]]:
        return all_processes()


def _start_loopback() -> None:
    try:
        ioctl((any_socket := socket()).fileno(), _SET_INTERFACE_FLAGS, pack("16sH22x", b"lo", _UP_AND_RUNNING))
    except OSError as error:
        raise Lacks("namespaces", f"starting loopback: {error.strerror}") from None
    any_socket.close()
