"""The standard streams, in the form that the SDK's transport takes.

The SDK's own reader takes a line of any length, and blocks in a thread that neither a signal nor a closed output
can end, which would keep the session's processes alive.
"""

import asyncio
import os
import select
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress

import anyio

MOST_LINE_BYTES = 64 << 20
_CHUNK = 1 << 18


async def read_lines(descriptor: int, on_oversized: Callable[[], Awaitable[object]]) -> AsyncIterator[str]:
    """A line past the limit is dropped as it arrives, and costs only itself."""
    line, dropping = bytearray(), False
    while chunk := await _read(descriptor):
        pieces = chunk.split(b"\n")
        for number, piece in enumerate(pieces, 1):
            if not dropping:
                line += piece
            if len(line) > MOST_LINE_BYTES:
                line, dropping = bytearray(), True
                await on_oversized()
            if number < len(pieces):
                yield line.decode("utf-8-sig", "replace")
                line, dropping = bytearray(), False
    if line:
        yield line.decode("utf-8-sig", "replace")


class Writer:
    """Waits for a slow reader without blocking the loop, so that cancellations and signals are still heard."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._was_blocking = os.get_blocking(descriptor)
        os.set_blocking(descriptor, False)

    async def write(self, text: str) -> None:
        rest = memoryview(text.encode())
        while rest:
            try:
                rest = rest[os.write(self._descriptor, rest) :]
            except BlockingIOError:
                await anyio.wait_writable(self._descriptor)

    async def flush(self) -> None:
        """Nothing is buffered."""

    def close(self) -> None:
        os.set_blocking(self._descriptor, self._was_blocking)


async def _read(descriptor: int) -> bytes:
    while True:
        # A file is always ready, and the loop cannot wait on one.
        if select.select([descriptor], [], [], 0)[0]:
            await asyncio.sleep(0)
        else:
            await anyio.wait_readable(descriptor)
        with suppress(BlockingIOError):
            return os.read(descriptor, _CHUNK)
