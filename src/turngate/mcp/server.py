"""One session behind one MCP connection."""

import asyncio
import signal
from contextlib import closing
from typing import Any

import anyio
from mcp import MCPError, types
from mcp.server import Server
from mcp.shared.message import SessionMessage

from turngate import AsyncSession, __version__
from turngate.errors import choose_from
from turngate.mcp.calls import Calls, Context, Reply
from turngate.mcp.catalogue import list_tools
from turngate.mcp.streams import Writer, read_lines
from turngate.mcp.transport import Transport


def build_server(session: AsyncSession, *, question_seconds: float) -> Server[Any]:
    """The low-level server, since the tools bring their own schemas and check their own input."""
    tools = list_tools(session)
    calls = Calls(session, question_seconds)

    async def on_list_tools(_context: Context, _params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=list(tools.values()))

    async def on_call_tool(context: Context, params: types.CallToolRequestParams) -> Reply:
        if params.name not in tools:
            raise MCPError(types.INVALID_PARAMS, choose_from("tool", params.name, list(tools)))
        return await calls.handle(context, params)

    return Server(
        "turngate",
        version=__version__,
        instructions=session.describe_permissions(can_ask=True),
        on_list_tools=on_list_tools,
        on_call_tool=on_call_tool,
    )


async def serve(session: AsyncSession, *, question_seconds: float) -> int:
    """Until the client goes away or a signal comes. Every process of the session ends with it. Gives an exit status."""
    status = 0
    scope = anyio.CancelScope()

    def stop(number: int) -> None:
        nonlocal status
        status = 128 + number
        scope.cancel()

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            asyncio.get_running_loop().add_signal_handler(number, stop, number)
    async with session:
        try:
            with scope:
                await _speak(build_server(session, question_seconds=question_seconds))
        except* ConnectionError:
            status = 128 + signal.SIGPIPE
    return status


async def _speak(server: Server[Any]) -> None:
    to_server, incoming = anyio.create_memory_object_stream[SessionMessage | Exception]()
    outgoing, from_server = anyio.create_memory_object_stream[SessionMessage]()
    with closing(Writer(1)) as writer:
        transport = Transport(writer)
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(transport.read, read_lines(0), to_server)
            tasks.start_soon(transport.write, from_server)
            async with outgoing:
                await server.run(incoming, outgoing, server.create_initialization_options())
