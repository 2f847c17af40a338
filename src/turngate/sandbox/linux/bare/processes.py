"""Keeps signals, priorities and limits to the command's own processes. Their targets are plain numbers,
which cannot change after they were read, so these calls may go on once checked.
"""

from __future__ import annotations

import errno
import os

from turngate.sandbox.helper.meter import PARENT, status_of
from turngate.sandbox.helper.plain import Descendants
from turngate.sandbox.linux.witness import Witness

_GROUP = 2
_ONE_PROCESS = {"setpriority": 0, "ioprio_set": 1}
_BY_ID = (
    *("tkill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo"),
    *("prlimit64", "sched_setaffinity", "sched_setscheduler", "sched_setparam", "sched_setattr"),
)


class ProcessCalls:
    def __init__(self, witness: Witness, family: Descendants) -> None:
        self._caller = witness.caller
        self._family = family
        self._cell = os.getpid()
        witness.handlers |= dict.fromkeys(_BY_ID, self.check_process)
        witness.handlers |= {
            "kill": self.check_process_or_group,
            "fcntl": lambda _, __, owner, *___: self.check_process_or_group(owner),
            "setpriority": lambda which, who, *_: self._check_chosen(which == _ONE_PROCESS["setpriority"], who),
            "ioprio_set": lambda which, who, *_: self._check_chosen(which == _ONE_PROCESS["ioprio_set"], who),
            "prctl": lambda _, dumpable, *__: None if dumpable == 1 else 0,
        }

    def check_process(self, target: int, *_: int) -> None:
        pid = _signed(target)
        if self._caller.pid == self._cell:
            return
        if pid != self._cell and os.access(f"/proc/{pid}/task/{self._caller.pid}", os.F_OK):
            return
        if not self._descends_from_cell(pid):
            raise OSError(errno.ESRCH, "not one of the command's processes")

    def check_process_or_group(self, target: int, *_: int) -> None:
        pid = _signed(target)
        if pid > 0:
            self.check_process(pid)
        # A group never spans sessions, and each command starts its own. So one member vouches for all.
        elif pid and self._caller.pid != self._cell:
            groups = {int(fields[_GROUP]) for fields in self._family.processes().values()}
            if pid == -1 or -pid not in groups:
                raise OSError(errno.ESRCH, "not one of the command's groups")

    def _check_chosen(self, is_one_process: bool, who: int) -> None:
        if not is_one_process:
            raise OSError(errno.EPERM, "only one process at a time")
        if _signed(who):
            self.check_process(who)

    def _descends_from_cell(self, pid: int) -> bool:
        while pid > 1 and (fields := status_of(pid)):
            if (pid := int(fields[PARENT])) == self._cell:
                return True
        return False


def _signed(number: int) -> int:
    return (number & 0x7FFFFFFF) - (number & 0x80000000)
