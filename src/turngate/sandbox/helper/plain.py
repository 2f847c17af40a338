"""A cell that confines nothing. It only keeps hold of the process tree, so that all of it can be ended."""

from __future__ import annotations

import os
import sys
from _signal import SIGKILL

from turngate.sandbox.helper.channel import Channel
from turngate.sandbox.helper.supervisor import Enclosure, Supervisor


class Descendants(Enclosure):
    """On Linux orphans come to this process, so killing its children again and again leaves none."""

    def kill_all(self, leader: int) -> None:
        for target in (-leader, *_children()):
            try:
                os.kill(target, SIGKILL)
            except (ProcessLookupError, PermissionError):
                pass


def _children() -> list[int]:
    if sys.platform != "linux":
        return []
    children, own = [], str(os.getpid()).encode()
    for name in filter(str.isdigit, os.listdir("/proc")):
        try:
            with open(f"/proc/{name}/stat", "rb") as status:
                if status.read().rpartition(b")")[2].split()[1] == own:
                    children.append(int(name))
        except (OSError, IndexError):
            pass
    return children


def main(descriptor: int, host_pid: int) -> None:
    os.closerange(descriptor + 1, 0x7FFFFFFF)
    channel, lifeline = Channel.adopt(descriptor), None
    if sys.platform == "linux":
        from turngate.sandbox.linux import kernel

        kernel.prctl(kernel.PR_SET_CHILD_SUBREAPER, 1)
        lifeline = os.pidfd_open(host_pid)
    (variables,), _ = channel.receive()
    Supervisor(channel, Descendants(), variables, lifeline).serve()
