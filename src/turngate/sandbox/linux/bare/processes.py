"""Where the host's processes are in sight: keeps signals, priorities and limits to the command's own."""

import errno
import os

from turngate.sandbox.helper.meter import PARENT, status_of
from turngate.sandbox.helper.plain import Descendants
from turngate.sandbox.linux.process_calls import ProcessCalls, signed
from turngate.sandbox.linux.witness import Witness

_GROUP = 2
_SIGNALS_BY_ID = ("tkill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo")


class BareProcessCalls(ProcessCalls):
    def __init__(self, witness: Witness, family: Descendants) -> None:
        super().__init__(witness)
        self._caller = witness.caller
        self._family = family
        self._cell = os.getpid()
        witness.handlers |= dict.fromkeys(_SIGNALS_BY_ID, self.check_process)
        witness.handlers |= {
            "kill": self.check_process_or_group,
            "fcntl": lambda _, __, owner, *___: self.check_process_or_group(owner),
            "prctl": lambda _, dumpable, *__: None if dumpable == 1 else 0,
        }

    def check_process(self, target: int, *_: int) -> None:
        pid = signed(target)
        if self._caller.pid == self._cell:
            return
        if pid != self._cell and os.access(f"/proc/{pid}/task/{self._caller.pid}", os.F_OK):
            return
        if not self._descends_from_cell(pid):
            raise OSError(errno.ESRCH, "not one of the command's processes")

    def check_process_or_group(self, target: int, *_: int) -> None:
        pid = signed(target)
        if pid > 0:
            self.check_process(pid)
        # A group never spans sessions, and each command starts its own. So one member vouches for all.
        elif pid and self._caller.pid != self._cell:
            groups = {int(fields[_GROUP]) for fields in self._family.processes().values()}
            if pid == -1 or -pid not in groups:
                raise OSError(errno.ESRCH, "not one of the command's groups")

    def _descends_from_cell(self, pid: int) -> bool:
        while pid > 1 and (fields := status_of(pid)):
            if (pid := int(fields[PARENT])) == self._cell:
                return True
        return False
