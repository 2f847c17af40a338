"""The keeper of a session whose cells have no namespaces."""

import os
from _signal import SIGKILL

from turngate.sandbox import scratch
from turngate.sandbox.helper.meter import PARENT, all_processes
from turngate.sandbox.linux import kernel, landlock
from turngate.sandbox.linux.bare.cell import BareCell
from turngate.sandbox.linux.bare.shared_folders import claimed_paths
from turngate.sandbox.linux.keeper import Keeper, in_child
from turngate.sandbox.linux.lacks import Lacks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_PTRACE_SCOPE = "/proc/sys/kernel/yama/ptrace_scope"


class BareKeeper(Keeper):
    def __init__(self, session: str) -> None:
        if not landlock.abi_version():
            raise Lacks("landlock", "the kernel lacks it, or has it switched off")
        if os.path.exists(_PTRACE_SCOPE):
            with open(_PTRACE_SCOPE) as scope:
                if int(scope.read()) > 1:
                    raise Lacks("ptrace", "kernel.yama.ptrace_scope is above 1")
        super().__init__(session)
        os.makedirs(f"{session}/memory/marks", exist_ok=True)
        kernel.prctl(kernel.PR_SET_CHILD_SUBREAPER, 1)

    def build_cell(self, plan: dict[str, Any], channel: int) -> int:
        pid = os.fork() or in_child(lambda: self.become_cell(channel, lambda: BareCell(plan, self.session)))
        self.cells[kernel.open_process(pid)] = pid
        return pid

    def after_cell(self, pid: int) -> None:
        """The processes of a cell that was killed come to this one, a generation at a time."""
        while orphans := [
            child
            for child, fields in all_processes().items()
            if int(fields[PARENT]) == os.getpid() and child not in self.cells.values()
        ]:
            for orphan in orphans:
                os.kill(orphan, SIGKILL)
            for orphan in orphans:
                os.waitpid(orphan, 0)

    def clear_up(self) -> None:
        for path in claimed_paths(f"{self.session}/claims"):
            scratch.remove_tree(path)
        super().clear_up()
