"""Has the kernel itself hold a cell to its cap on processes, so that not even a fork bomb overshoots."""

import os
import resource

from turngate.sandbox.linux import kernel

_LOWEST_REUSED_ID = 300
_HIGHEST_ID = 1 << 22
_LISTENER_THREADS = 1


def limit(processes: int | None, cell_number: int) -> None:
    """In a new PID namespace, before it has a second task."""
    ids = min(processes or 30_000, _HIGHEST_ID - 2 * _LOWEST_REUSED_ID) + _LISTENER_THREADS
    # Cells share a /tmp, so they start at different ids, or `/tmp/name.$$` would be the same in all of them.
    settings = {"ns_last_pid": _LOWEST_REUSED_ID + cell_number * 613 % ids}
    if processes and has_ids_per_namespace():
        settings["pid_max"] = _LOWEST_REUSED_ID + ids
    try:
        _set(settings)
    except OSError:
        settings = {}
    if processes and "pid_max" not in settings:
        # This counts all the session's tasks together, and never root's. The meter makes up for both.
        ceiling = resource.getrlimit(resource.RLIMIT_NPROC)[1]
        most = processes + 1024
        resource.setrlimit(resource.RLIMIT_NPROC, (most if ceiling < 0 else min(most, ceiling),) * 2)


def has_ids_per_namespace() -> bool:
    """Before Linux 6.14 `pid_max` was the whole machine's."""
    major, minor, *_ = os.uname().release.replace("-", ".").split(".")
    return (int(major), int(minor)) >= (6, 14)


def _set(settings: dict[str, int]) -> None:
    proc = kernel.new_file_system("proc", kernel.NO_SUID | kernel.NO_DEVICES | kernel.NO_EXEC)
    try:
        for name, value in settings.items():
            with open(os.open(f"sys/kernel/{name}", os.O_WRONLY, dir_fd=proc), "wb", buffering=0) as file:
                file.write(b"%d" % value)
    finally:
        os.close(proc)
