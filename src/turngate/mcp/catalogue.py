"""The tools as an MCP client lists them."""

from collections.abc import Mapping
from typing import Any

from mcp import types

from turngate import Action, AsyncSession, Call, ShellTool
from turngate.mcp.results import RECORD_SCHEMA


def _hints(title: str, *, acts: bool, reaches_out: bool) -> types.ToolAnnotations:
    """Of the worst that a tool can do once the user has said yes, since clients relax on these."""
    return types.ToolAnnotations(
        title=title, read_only_hint=False, destructive_hint=acts, idempotent_hint=not acts, open_world_hint=reaches_out
    )


_ANNOTATIONS = {
    "shell": _hints("Run a command", acts=True, reaches_out=True),
    "apply_patch": _hints("Edit files", acts=True, reaches_out=False),
    "exec_command": _hints("Start a long-running command", acts=True, reaches_out=True),
    "write_stdin": _hints("Type into or poll a running command", acts=True, reaches_out=True),
    "request_permissions": _hints("Ask for more permissions", acts=False, reaches_out=False),
}


def list_tools(session: AsyncSession) -> dict[str, types.Tool]:
    return {
        spec["name"]: types.Tool(
            name=spec["name"],
            title=hints.title,
            description=spec["description"],
            input_schema=spec["inputSchema"],
            output_schema=RECORD_SCHEMA,
            annotations=hints,
            # Claude Code would otherwise hide the agent's only shell behind a tool search.
            _meta={"anthropic/alwaysLoad": True},
        )
        for spec in session.tool_specs("mcp")
        if (hints := _ANNOTATIONS.get(spec["name"]))
    }


class TimeLimitedShell(ShellTool):
    """The user's limit is policy, so the model's `timeout_ms` can only shorten it."""

    def __init__(self, seconds: float) -> None:
        super().__init__(timeout=seconds)
        self._most_ms = seconds * 1000
        timeout = {"type": "integer", "description": f"Ends the command after this long. At most {self._most_ms:.0f}."}
        schema = self.input_schema
        self.input_schema = {**schema, "properties": {**schema["properties"], "timeout_ms": timeout}}

    def prepare(self, input: Mapping[str, Any], call: Call) -> Action:
        asked = input.get("timeout_ms")
        if isinstance(asked, int | float) and asked > self._most_ms:
            input = {**input, "timeout_ms": None}
        return super().prepare(input, call)
