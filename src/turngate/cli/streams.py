"""This process's standard streams, as descriptors."""

import os
import select

DESCRIPTORS = {"stdout": 1, "stderr": 2}


def is_null(descriptor: int) -> bool:
    return os.path.samestat(os.fstat(descriptor), os.stat(os.devnull))


def is_foreground(terminal: int) -> bool:
    try:
        return os.tcgetpgrp(terminal) == os.getpgrp()
    except OSError:  # It is not the controlling terminal, so job control does not apply.
        return True


def terminal_size(terminal: int) -> tuple[int, int]:
    """Rows and columns."""
    try:
        columns, rows = os.get_terminal_size(terminal)
    except OSError:  # It has hung up.
        columns = rows = 0
    return rows or 24, columns or 80


def is_readable(descriptor: int, patience: float | None = 0) -> bool:
    return bool(select.select([descriptor], [], [], patience)[0])


def write_fully(descriptor: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        try:
            rest = rest[os.write(descriptor, rest) :]
        except BlockingIOError:
            select.select([], [descriptor], [])


def write_all(descriptor: int, data: bytes) -> bool:
    """False if nobody is reading any more."""
    try:
        write_fully(descriptor, data)
    except OSError:
        return False
    return True
