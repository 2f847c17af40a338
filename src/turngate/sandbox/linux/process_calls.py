"""The listener's handlers for calls that change another process's limits, priority or processors.

Their targets are plain numbers, which cannot change after they were read, so these calls may go on once checked.
"""

import errno
import os

from turngate.sandbox.linux.seccomp import ON_A_PROCESS
from turngate.sandbox.linux.witness import Witness

_PRIORITY_OF_A_PROCESS, _IO_PRIORITY_OF_A_PROCESS = 0, 1


class ProcessCalls:
    """In a PID namespace, where the only process to spare is the cell's: every later command inherits from it."""

    def __init__(self, witness: Witness) -> None:
        witness.handlers |= dict.fromkeys(ON_A_PROCESS, self.check_process)
        witness.handlers |= {
            "setpriority": lambda which, who, *_: self._check_chosen(which == _PRIORITY_OF_A_PROCESS, who),
            "ioprio_set": lambda which, who, *_: self._check_chosen(which == _IO_PRIORITY_OF_A_PROCESS, who),
        }

    def check_process(self, target: int, *_: int) -> None:
        if os.access(f"/proc/self/task/{signed(target)}", os.F_OK):
            raise OSError(errno.EPERM, "not one of the command's processes")

    def _check_chosen(self, is_one_process: bool, who: int) -> None:
        if not is_one_process:
            raise OSError(errno.EPERM, "only one process at a time")
        if signed(who):
            self.check_process(who)


def signed(number: int) -> int:
    return (number & 0x7FFFFFFF) - (number & 0x80000000)
