"""Joins a command to this process's standard streams."""

import os
import select
import stat

from turngate.sandbox.streams import Feed

DESCRIPTORS = {"stdout": 1, "stderr": 2}


def own_input(*, replay: bool) -> Feed | None:
    """Relayed, not handed over: through a descriptor of the host's, a command could change its file."""
    if stat.S_ISCHR(os.fstat(0).st_mode) and os.path.samestat(os.fstat(0), os.stat(os.devnull)):
        return None
    return None if os.isatty(0) and not is_foreground(0) else Feed(0, replay=replay)


def is_foreground(terminal: int) -> bool:
    try:
        return os.tcgetpgrp(terminal) == os.getpgrp()
    except OSError:  # It is not the controlling terminal, so job control does not apply.
        return True


def write_all(descriptor: int, data: bytes) -> bool:
    """False if nobody is reading any more."""
    rest = memoryview(data)
    while rest:
        try:
            rest = rest[os.write(descriptor, rest) :]
        except BlockingIOError:
            select.select([], [descriptor], [])
        except OSError:
            return False
    return True
