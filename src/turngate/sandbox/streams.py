"""A command's input and output, in bounded memory."""

import os
from typing import BinaryIO

CHUNK = 1 << 16


class Capture:
    """Keeps the start of a stream and, if asked, its end."""

    __slots__ = ("_head", "_head_room", "_tail", "_tail_room", "total")

    def __init__(self, cap: int | None, keep_tail: bool) -> None:
        self._tail_room = cap // 2 if cap is not None and keep_tail else 0
        self._head_room = None if cap is None else cap - self._tail_room
        self._head = bytearray()
        self._tail = bytearray()
        self.total = 0

    def add(self, data: bytes) -> None:
        self.total += len(data)
        room = len(data) if self._head_room is None else self._head_room - len(self._head)
        self._head += data[:room]
        if len(data) > room and self._tail_room:
            self._tail += data[room:]
            del self._tail[: -self._tail_room]

    @property
    def omitted(self) -> int:
        return self.total - len(self._head) - len(self._tail)

    def content(self) -> bytes:
        """With a line in place of the middle, if that was dropped."""
        if not self.total:
            return b""
        gap = b"\n[... %d bytes omitted ...]\n" % self.omitted if self.omitted and self._tail else b""
        return b"".join((self._head, gap, self._tail))


class Feed:
    """An open descriptor as a command's input.

    With `replay`, what was read is kept on disk, so that a retry gets the same input as the first attempt.
    """

    def __init__(self, descriptor: int, *, replay: bool) -> None:
        self.descriptor = descriptor
        self._replay = replay
        self._spool: BinaryIO | None = None
        self._ended = False

    def rewind(self) -> None:
        if self._spool:
            self._spool.seek(0)

    def replayed(self) -> bytes | None:
        """The next bytes that need no waiting for: empty at the end, None if the descriptor has to be read."""
        data = self._spool.read(CHUNK) if self._spool else b""
        return data if data or self._ended else None

    def read(self) -> bytes:
        try:
            data = os.read(self.descriptor, CHUNK)
        except OSError:  # Closed, hung up, or a terminal that a background job may not read.
            data = b""
        self._ended = not data
        if data and self._replay:
            if self._spool is None:
                import tempfile

                self._spool = tempfile.TemporaryFile()  # noqa: SIM115
            self._spool.write(data)
        return data
