"""The standard streams, as lines.

The SDK's own reader takes a line of any length, and blocks in a thread that neither a signal nor a closed output
can end, which would keep the session's processes alive.
"""

import asyncio
import os
import select
from codecs import BOM_UTF8
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import NamedTuple

import anyio

from turngate.mcp.limits import LINE_BYTES

KEPT_OF_EACH_END = 256
_CHUNK = 1 << 18


class Oversized(NamedTuple):
    ends: bytes
    """The line without its middle, so that its sender can still be told."""


async def read_lines(descriptor: int) -> AsyncIterator[bytes | Oversized]:
    """Those that are not blank. A line past the limit is dropped as it arrives, and costs only itself."""
    line, is_oversized, chunk = bytearray(), False, b"."
    while chunk:
        chunk = await _read(descriptor)
        pieces = (chunk or b"\n").split(b"\n")
        for number, piece in enumerate(pieces, 1):
            line += piece
            if is_oversized := is_oversized or len(line) > LINE_BYTES:
                del line[KEPT_OF_EACH_END:-KEPT_OF_EACH_END]
            if number < len(pieces):
                whole, line = bytes(line).removeprefix(BOM_UTF8), bytearray()
                if is_oversized or (whole and not whole.isspace()):
                    yield Oversized(whole) if is_oversized else whole
                is_oversized = False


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
