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

from turngate.mcp.messages import Rejected, decode, message_from
from turngate.mcp.streams import Oversized, Writer

MOST_OPEN = 128
"""Tool calls, and apart from them other requests. Each counts until its reply has been written."""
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
        self._calls: set[str] = set()
        self._one_closed = anyio.Event()
        self._takes_batches = False

    async def read(self, lines: AsyncIterable[bytes | Oversized], server: ObjectSendStream[Any]) -> None:
        async with server:
            async for line in lines:
                try:
                    value = decode(line)
                except Rejected as rejected:
                    await self._reply(rejected.reply, None)
                    continue
                if self._takes_batches and isinstance(value, list) and 0 < len(value) <= MOST_OPEN:
                    batch = _Batch()
                    for member in value:
                        await self._pass_on(member, batch, server)
                    await self._count_down(batch)
                else:
                    await self._pass_on(value, None, server)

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

    async def _pass_on(self, value: object, batch: _Batch | None, server: ObjectSendStream[Any]) -> None:
        try:
            message = message_from(value)
            if isinstance(message, types.JSONRPCRequest):
                await self._admit(message, batch)
        except Rejected as rejected:
            await self._reply(rejected.reply, batch)
            return
        await server.send(SessionMessage(message))
        if isinstance(message, types.JSONRPCNotification) and message.method == "notifications/cancelled":
            await self._close(str((message.params or {}).get("requestId")), None)

    async def _admit(self, request: types.JSONRPCRequest, batch: _Batch | None) -> None:
        """A call past the limit is refused, as the line behind it may be what the others are waiting for."""
        key = str(request.id)
        if key in self._open:
            raise Rejected(types.INVALID_REQUEST, "a request with this id is still open", request.id)
        if request.method == "tools/call":
            if len(self._calls) >= MOST_OPEN:
                raise Rejected(
                    TOO_MANY_CALLS, f"{MOST_OPEN} calls are open, which is the most; retry later", request.id
                )
            self._calls.add(key)
        while len(self._open) - len(self._calls) >= MOST_OPEN:
            self._one_closed = anyio.Event()
            await self._one_closed.wait()
        self._open[key] = batch
        if batch:
            batch.awaited += 1

    async def _close(self, key: str, reply: types.JSONRPCMessage | None) -> None:
        """Only once, so that a request which was cancelled gets no reply."""
        if key not in self._open:
            return
        batch = self._open.pop(key)
        self._calls.discard(key)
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


def _spelled(message: types.JSONRPCMessage) -> str:
    return message.model_dump_json(by_alias=True, exclude_unset=True)
