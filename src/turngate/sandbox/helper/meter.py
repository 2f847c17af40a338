"""Holds a command's whole process tree to its caps. This runs in the helper.

The kernel's own limits on memory and CPU time count each process alone, and do not say which one was hit.
So the tree is measured every few milliseconds, and ended when it is over.
"""

import os
import resource
from time import monotonic

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_TIGHT_INTERVAL, _LOOSE_INTERVAL = 0.02, 0.25
_FEW_PROCESSES = 1000
_MOST_OF_A_CPU = 0.1
_PAGE, _TICKS_PER_SECOND = os.sysconf("SC_PAGE_SIZE"), os.sysconf("SC_CLK_TCK")
# Fields of /proc/PID/stat, counted from the one after the command's name.
PARENT, _TIMES, _THREADS, _RESIDENT_PAGES = 1, slice(11, 15), 17, 21


class Meter:
    def __init__(self, limits: tuple[int | None, ...], processes: Callable[[], dict[int, list[bytes]]]) -> None:
        self._memory, self._processes, self._cpu, file_bytes = limits
        self._list_processes = processes
        tight = self._memory or self._cpu or (self._processes or _FEW_PROCESSES) < _FEW_PROCESSES
        self._interval = _TIGHT_INTERVAL if tight else _LOOSE_INTERVAL
        self._due = monotonic() + self._interval if tight or self._processes else None
        self._cpu_before = _cpu_of_the_reaped() if self._cpu else 0.0
        if file_bytes:
            # On the helper itself, so that no command can raise it. A session's limits never change.
            ceiling = resource.getrlimit(resource.RLIMIT_FSIZE)[1]
            resource.setrlimit(resource.RLIMIT_FSIZE, (file_bytes if ceiling < 0 else min(file_bytes, ceiling),) * 2)

    def patience(self) -> float | None:
        return self._due and max(0.0, self._due - monotonic())

    def exceeded(self) -> str | None:
        """The cap that has been hit, if it is time to look."""
        started = monotonic()
        if self._due is None or started < self._due:
            return None
        # Where all the machine's processes are in sight, finding the command's among them takes milliseconds.
        is_clear = not (self._memory or self._cpu) and 0 < _tasks_on_the_machine() < (self._processes or 0)
        cap = None if is_clear else self._cap_hit_by(self._list_processes())
        self._due = monotonic() + max(self._interval, (monotonic() - started) / _MOST_OF_A_CPU)
        return cap

    def _cap_hit_by(self, processes: dict[int, list[bytes]]) -> str | None:
        rows = processes.values()
        if self._processes and sum(int(row[_THREADS]) for row in rows) >= self._processes:
            return "processes"
        if self._cpu:
            running = sum(int(ticks) for row in rows for ticks in row[_TIMES]) / _TICKS_PER_SECOND
            if running + _cpu_of_the_reaped() - self._cpu_before > self._cpu:
                return "cpu_seconds"
        if self._memory:
            resident = {pid: int(row[_RESIDENT_PAGES]) * _PAGE for pid, row in processes.items()}
            # Forks share pages, so the quick sum can count one many times.
            if sum(resident.values()) > self._memory < sum(_share(pid, size) for pid, size in resident.items()):
                return "memory_bytes"
        return None


def all_processes() -> dict[int, list[bytes]]:
    """Every process in sight but this one, with the fields of its status."""
    pids = map(int, filter(str.isdigit, os.listdir("/proc"))) if os.path.isdir("/proc/self") else ()
    return {pid: fields for pid in pids if pid != os.getpid() and (fields := status_of(pid))}


def status_of(pid: int) -> list[bytes]:
    try:
        with open(f"/proc/{pid}/stat", "rb", buffering=0) as status:
            return status.read(4096).rpartition(b")")[2].split()
    except OSError:
        return []


def _tasks_on_the_machine() -> int:
    try:
        with open("/proc/loadavg", "rb", buffering=0) as load:
            return int(load.read().split()[3].partition(b"/")[2])
    except OSError:
        return 0


def _share(pid: int, resident: int) -> int:
    try:
        with open(f"/proc/{pid}/smaps_rollup", "rb") as file:
            return int(file.read().partition(b"\nPss:")[2].split()[0]) << 10
    except OSError, IndexError:
        return resident


def _cpu_of_the_reaped() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
