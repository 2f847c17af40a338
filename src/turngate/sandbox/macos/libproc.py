"""What macOS tells about processes. This runs in the helper."""

import ctypes
from _struct import unpack_from

# From <sys/proc_info.h> and <sys/resource.h>: each flavour, and the size of its structure.
_TASK_INFO, _SHORT_BSD_INFO, _USAGE_V1 = (4, 96), (13, 64), (1, 144)
_ZOMBIE = 5
_BY_GLOBAL_NAME_UNREPORTED = 2 | 0x40000000
_ROOM_FOR_NEW_PROCESSES = 256


class ProcessTable:
    def __init__(self) -> None:
        self._system = system = ctypes.CDLL("/usr/lib/libSystem.B.dylib")
        system.proc_pidinfo.argtypes = [ctypes.c_int, ctypes.c_int, ctypes.c_uint64, ctypes.c_void_p, ctypes.c_int]
        # Only the fixed arguments: on Apple's processors the rest are passed differently, and ctypes goes by this.
        system.sandbox_check.argtypes = [ctypes.c_int, ctypes.c_char_p, ctypes.c_int]
        timebase = (ctypes.c_uint32 * 2)()
        system.mach_timebase_info(timebase)
        self._seconds_per_tick: float = timebase[0] / timebase[1] / 1e9

    def parents(self) -> dict[int, int]:
        """Each living process, and its parent."""
        pids = (ctypes.c_int * (self._system.proc_listallpids(None, 0) + _ROOM_FOR_NEW_PROCESSES))()
        found = {}
        for pid in pids[: max(0, self._system.proc_listallpids(pids, ctypes.sizeof(pids)))]:
            if info := self._info(pid, *_SHORT_BSD_INFO):
                _, parent, _, status = unpack_from("4I", info)
                if status != _ZOMBIE:
                    found[pid] = parent
        return found

    def usage(self, pid: int) -> tuple[float, int, int] | None:
        """CPU seconds with those of its reaped children, threads, and bytes. None if it is gone or another user's."""
        task, usage = self._info(pid, *_TASK_INFO), ctypes.create_string_buffer(_USAGE_V1[1])
        if not task or self._system.proc_pid_rusage(pid, _USAGE_V1[0], usage):
            return None
        user, system, *_, footprint, _, _, child_user, child_system = unpack_from("12Q", usage.raw, 16)
        ticks = user + system + child_user + child_system
        return ticks * self._seconds_per_tick, unpack_from("i", task, 84)[0], footprint

    def is_marked(self, pid: int, marker: str) -> bool:
        """Whether its profile allows that one service name. A process with no sandbox may look up any name."""
        return self._verdict(pid, marker) == 0 and self._verdict(pid, f"{marker}.other") == 1

    def _verdict(self, pid: int, name: str) -> int:
        verdict: int = self._system.sandbox_check(
            pid, b"mach-lookup", _BY_GLOBAL_NAME_UNREPORTED, ctypes.c_char_p(name.encode())
        )
        return verdict

    def _info(self, pid: int, flavour: int, size: int) -> bytes | None:
        buffer = ctypes.create_string_buffer(size)
        return buffer.raw if self._system.proc_pidinfo(pid, flavour, 0, buffer, size) == size else None
