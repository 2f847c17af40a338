"""Caps on what one command may use."""

from typing import NamedTuple


class Limits(NamedTuple):
    memory_bytes: int | None = None
    processes: int | None = 4096
    cpu_seconds: int | None = None
    file_bytes: int | None = None
