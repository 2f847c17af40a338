"""A cell that confines nothing. It only keeps hold of the process tree, so that all of it can be ended."""

import os
import sys
from _signal import SIGKILL

from turngate.sandbox.helper.channel import Channel
from turngate.sandbox.helper.meter import PARENT, all_processes
from turngate.sandbox.helper.supervisor import Enclosure, Supervisor
from turngate.sandbox.helper.system import close_range


class Descendants(Enclosure):
    """On Linux orphans come to this process, so killing its descendants again and again leaves none."""

    def processes(self) -> dict[int, list[bytes]]:
        everyone = all_processes()
        children: dict[int, list[int]] = {}
        for pid, fields in everyone.items():
            children.setdefault(int(fields[PARENT]), []).append(pid)
        family = children.pop(os.getpid(), [])
        for pid in family:
            family += children.pop(pid, [])
        return {pid: everyone[pid] for pid in family}

    def kill_all(self, leader: int) -> None:
        for target in (-leader, *self.processes()):
            try:
                self.signal(target, SIGKILL)
            except ProcessLookupError, PermissionError:
                pass


def main(descriptor: int, host_pid: int) -> None:
    close_range(descriptor + 1)
    channel, lifeline = Channel.adopt(descriptor), None
    if sys.platform == "darwin":
        from turngate.sandbox.macos.supervisor import serve

        serve(channel)
        return
    if sys.platform == "linux":
        from turngate.sandbox.linux import kernel

        kernel.prctl(kernel.PR_SET_CHILD_SUBREAPER, 1)
        lifeline = kernel.open_process(host_pid)
    (variables,), _ = channel.receive()
    Supervisor(channel, Descendants(), variables, lifeline).serve()
