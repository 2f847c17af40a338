"""Between the standard streams and the SDK's server.

The SDK's own transport leaves a broken line unanswered, knows no batches, and starts a task for every request
however many are open or unread.
"""

from collections.abc import AsyncIterable
from typing import Any

import anyio
from anyio.abc import ObjectReceiveStream, ObjectSendStream
from mcp import types
from mcp.shared.message import SessionMessage
from pydantic_core import to_json

from turngate.json_size import size_of
from turngate.mcp.limits import OPEN_BYTES, OPEN_REQUESTS, SMALL_BYTES
from turngate.mcp.messages import Rejected, decode, message_from
from turngate.mcp.streams import Oversized, Writer

TOO_MANY_CALLS = 429
"""MCP wants a code of a server's own to lie outside JSON-RPC's range."""
_VERSION_WITH_BATCHES = "2025-03-26"


class _Batch:
    """It is answered as one array, once it has been read and none of its requests is open."""

    def __init__(self) -> None:
        self.replies: list[str] = []
        self.awaited = 1


class Transport:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._writing = anyio.Lock(fast_acquire=True)
        # By their ids as text, which is how the SDK matches a cancellation.
        self._open: dict[str, _Batch | None] = {}
        # The sizes of those that are tool calls, and of the rest.
        self._calls: dict[str, int] = {}
        self._others: dict[str, int] = {}
        self._one_closed = anyio.Event()
        self._takes_batches = False

    async def read(self, lines: AsyncIterable[bytes | Oversized], server: ObjectSendStream[Any]) -> None:
        async with server:
            async for line in lines:
                await self._take(line, server)

    async def write(self, server: ObjectReceiveStream[SessionMessage]) -> None:
        async with server:
            async for sent in server:
                message = sent.message
                if isinstance(message, types.JSONRPCResponse) and "protocolVersion" in message.result:
                    self._takes_batches = message.result["protocolVersion"] == _VERSION_WITH_BATCHES
                if isinstance(message, types.JSONRPCResponse | types.JSONRPCError):
                    await self._close(str(message.id), message)
                else:
                    await self._write(_spelled(message))

    async def _take(self, line: bytes | Oversized, server: ObjectSendStream[Any]) -> None:
        try:
            value = decode(line)
        except Rejected as rejected:
            await self._reply(rejected.reply, None)
            return
        assert isinstance(line, bytes)
        if self._takes_batches and isinstance(value, list) and 0 < len(value) <= OPEN_REQUESTS:
            batch = _Batch()
            for member in value:
                await self._pass_on(member, size_of(to_json(member)), batch, server)
            await self._count_down(batch)
        else:
            await self._pass_on(value, size_of(line), None, server)

    async def _pass_on(self, value: object, size: int, batch: _Batch | None, server: ObjectSendStream[Any]) -> None:
        try:
            message = message_from(value)
            if isinstance(message, types.JSONRPCRequest):
                await self._admit(message, size, batch)
        except Rejected as rejected:
            await self._reply(rejected.reply, batch)
            return
        await server.send(SessionMessage(message))
        if isinstance(message, types.JSONRPCNotification) and message.method == "notifications/cancelled":
            await self._close(str((message.params or {}).get("requestId")), None)

    async def _admit(self, request: types.JSONRPCRequest, size: int, batch: _Batch | None) -> None:
        """A call past the limit is refused, as the line behind it may be what the others are waiting for."""
        key = str(request.id)
        if key in self._open:
            raise Rejected(types.INVALID_REQUEST, "a request with this id is still open", request.id)
        if request.method == "tools/call":
            # An answer brings its call back from among the tickets, which have limits of their own.
            is_answer = "requestState" in (request.params or {})
            if limit := _limit_passed(self._calls, size, times=2 if is_answer else 1):
                raise Rejected(TOO_MANY_CALLS, f"the open calls would pass {limit}; retry later", request.id)
            self._calls[key] = size
        else:
            while _limit_passed(self._others, size):
                self._one_closed = anyio.Event()
                await self._one_closed.wait()
            self._others[key] = size
        self._open[key] = batch
        if batch:
            batch.awaited += 1

    async def _close(self, key: str, reply: types.JSONRPCMessage | None) -> None:
        """Only once, so that a request which was cancelled gets no reply."""
        if key not in self._open:
            return
        batch = self._open.pop(key)
        del (self._calls if key in self._calls else self._others)[key]
        self._one_closed.set()
        if reply:
            await self._reply(reply, batch)
        if batch:
            await self._count_down(batch)

    async def _reply(self, reply: types.JSONRPCMessage, batch: _Batch | None) -> None:
        if batch:
            batch.replies.append(_spelled(reply))
        else:
            await self._write(_spelled(reply))

    async def _count_down(self, batch: _Batch) -> None:
        batch.awaited -= 1
        if not batch.awaited and batch.replies:
            await self._write(f"[{','.join(batch.replies)}]")

    async def _write(self, line: str) -> None:
        async with self._writing:
            await self._writer.write(f"{line}\n")


def _limit_passed(sizes: dict[str, int], size: int, times: int = 1) -> str | None:
    """By one more request of that size."""
    if len(sizes) >= OPEN_REQUESTS * times:
        return f"{OPEN_REQUESTS * times} in number"
    if size > SMALL_BYTES and sizes and sum(sizes.values()) + size > OPEN_BYTES * times:
        return f"{OPEN_BYTES * times >> 20} MiB in size"
    return None


def _spelled(message: types.JSONRPCMessage) -> str:
    return message.model_dump_json(by_alias=True, exclude_unset=True)
