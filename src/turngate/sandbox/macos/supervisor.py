"""The plain cell on macOS, where orphans go to launchd and have to be looked for. This runs in the helper."""

import os

from turngate.sandbox.helper import meter
from turngate.sandbox.helper.channel import Channel
from turngate.sandbox.helper.plain import Descendants
from turngate.sandbox.helper.supervisor import Supervisor
from turngate.sandbox.macos.libproc import ProcessTable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_SECONDS_BETWEEN_LOOKS = 0.1


class Family(Descendants):
    """The command's session, whatever carries its profile, and their children. No process can shed a profile."""

    def __init__(self, table: ProcessTable) -> None:
        self._table = table
        self._marker: str | None = None
        self.leader = 0

    def begin(self, request: dict[str, Any]) -> None:
        self._marker = request.get("marker")

    def processes(self) -> dict[int, list[bytes]]:
        parents = self._table.parents()
        parents.pop(os.getpid(), None)
        family = set(filter(self._belongs, parents))
        while children := {pid for pid, parent in parents.items() if parent in family} - family:
            family |= children
        return {pid: _status_fields(*usage) for pid in family if (usage := self._table.usage(pid))}

    def _belongs(self, pid: int) -> bool:
        try:
            if self.leader and os.getsid(pid) == self.leader:
                return True
        except OSError:
            return False
        return self._marker is not None and self._table.is_marked(pid, self._marker)


def _status_fields(cpu_seconds: float, threads: int, memory_bytes: int) -> list[bytes]:
    """In the shape of Linux's /proc/PID/stat, which the meter reads."""
    fields = [0] * (meter._RESIDENT_PAGES + 1)
    fields[meter._TIMES.start] = int(cpu_seconds * meter._TICKS_PER_SECOND)
    fields[meter._THREADS], fields[meter._RESIDENT_PAGES] = threads, memory_bytes // meter._PAGE
    return [b"%d" % field for field in fields]


class OrphanSupervisor(Supervisor):
    def __init__(self, channel: Channel, family: Family, variables: dict[str, str]) -> None:
        super().__init__(channel, family, variables)
        self._family = family

    def _reap(self, options: int = os.WNOHANG) -> bool:
        self._family.leader = self._leader
        return super()._reap(options) or bool(self._family.processes())

    def _attend(self, patience: float | None) -> None:
        # An orphan's death sends this process no signal.
        if self._exit_code is not None and (patience is None or patience > _SECONDS_BETWEEN_LOOKS):
            patience = _SECONDS_BETWEEN_LOOKS
        super()._attend(patience)


def serve(channel: Channel, table: ProcessTable | None = None) -> None:
    (variables,), _ = channel.receive()
    OrphanSupervisor(channel, Family(table or ProcessTable()), variables).serve()
