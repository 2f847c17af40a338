"""In-process tools for the Claude Agent SDK. They cannot elicit, so the session's approver is asked."""

from collections.abc import Collection, Mapping
from functools import partial
from typing import Any

from claude_agent_sdk import ClaudeAgentOptions, McpSdkServerConfig, SdkMcpTool, create_sdk_mcp_server

from turngate import AsyncSession, ConfigError, __version__
from turngate.adapters._tools import AnySession, specs

SERVER_NAME = "turngate"


def options(session: AnySession, names: Collection[str] | None = None, **more: Any) -> ClaudeAgentOptions:
    """Options with the session's tools in place of the built-in ones. `more` are those of `ClaudeAgentOptions`."""
    servers = more.pop("mcp_servers", {})
    if not isinstance(servers, Mapping):
        raise ConfigError(f"mcp_servers must be a dict, so that turngate's can be added, not {servers!r}")
    # The gate asks its own questions, so the SDK need not ask first.
    own_tools = [f"mcp__{SERVER_NAME}__{spec.name}" for spec in specs(session, names)]
    # A command can write settings and `.mcp.json` in the workspace, and the SDK would run what they name unconfined.
    defaults: dict[str, Any] = {"tools": [], "cwd": session.turn.cwd, "setting_sources": [], "strict_mcp_config": True}
    return ClaudeAgentOptions(
        mcp_servers={**servers, SERVER_NAME: server(session, names)},
        allowed_tools=[*more.pop("allowed_tools", ()), *own_tools],
        disallowed_tools=[*more.pop("disallowed_tools", ()), "Bash"],
        **defaults | more,
    )


def server(session: AnySession, names: Collection[str] | None = None) -> McpSdkServerConfig:
    awaited = session.awaited()
    tools = [SdkMcpTool[Any](*spec, partial(_invoke, awaited, spec.name)) for spec in specs(session, names)]
    return create_sdk_mcp_server(SERVER_NAME, __version__, tools)


async def _invoke(session: AsyncSession, name: str, input: dict[str, Any]) -> dict[str, Any]:
    result = await session.call(name, input)
    return {"content": [{"type": "text", "text": result.model_output}], "is_error": result.status != "completed"}
