"""What a file is to hold, and how that travels to the worker, both without a copy of a large file."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

_LOAD = 1 << 18
_COST_OF_A_PIECE = 512  # To send its place takes as long as to send this many bytes, and as much memory.


class Content(NamedTuple):
    pieces: Sequence[bytes | range]
    """New bytes, or the offsets of some in `base`."""
    base: bytes = b""

    def __bytes__(self) -> bytes:
        base = memoryview(self.base)
        return b"".join([base[p.start : p.stop] if isinstance(p, range) else p for p in self.pieces])


class Cargo:
    """All the bytes of one commit, end to end. An old file goes once, to be compared with and to be cut from."""

    def __init__(self) -> None:
        self._parts: list[bytes] = []
        self._starts: dict[int, int] = {}
        self._size = 0

    def add(self, data: bytes) -> list[int]:
        """Gives where it starts and ends."""
        if (start := self._starts.get(id(data))) is None:
            start = self._starts[id(data)] = self._size
            self._parts.append(data)
            self._size += len(data)
        return [start, start + len(data)]

    def add_content(self, content: Content) -> list[list[int]]:
        if len(content.base) < _COST_OF_A_PIECE * len(content.pieces):
            return [self.add(bytes(content))]
        base, _ = self.add(content.base)
        return [[base + p.start, base + p.stop] if isinstance(p, range) else self.add(p) for p in content.pieces]

    def loads(self) -> Iterator[bytearray]:
        """At least one."""
        load = bytearray()
        for part in self._parts:
            for start in range(0, len(part), _LOAD):
                if len(load) >= _LOAD:
                    yield load
                    load = bytearray()
                load += memoryview(part)[start : start + _LOAD]
        yield load
