"""A session's tools, permissions and questions, in words and schemas."""

from collections.abc import Callable, Iterable
from copy import deepcopy
from typing import Any

from turngate.errors import ConfigError, choose_from
from turngate.gate.gate import Gate
from turngate.gate.question_text import Row, headline, rows
from turngate.gate.records import ApprovalRequest
from turngate.gate.tool import Tool
from turngate.policy.access import PRIVATE, WRITE
from turngate.policy.defaults import OWN_DEVICES
from turngate.text import printable

_SHAPES: dict[str, Callable[[dict[str, Any], dict[str, Any]], dict[str, Any]]] = {
    "openai": lambda named, schema: {"type": "function", **named, "parameters": schema, "strict": False},
    "openai-chat": lambda named, schema: {"type": "function", "function": {**named, "parameters": schema}},
    "anthropic": lambda named, schema: {**named, "input_schema": schema},
    "mcp": lambda named, schema: {**named, "inputSchema": schema},
}


def tool_specs(tools: Iterable[Tool], shape: str) -> list[dict[str, Any]]:
    if shape not in _SHAPES:
        raise ConfigError(choose_from("shape", shape, list(_SHAPES)))
    return [
        _SHAPES[shape]({"name": tool.name, "description": tool.description}, deepcopy(dict(tool.input_schema)))
        for tool in tools
    ]


def describe_permissions(gate: Gate, *, can_ask: bool) -> str:
    turn = gate.turn
    grant = gate.standing_grant(turn)
    lines = [f"The working folder is {turn.cwd}."]
    if (confinement := gate.confinement(turn, grant)) is None:
        return printable(f"{lines[0]} turngate does not confine commands here.")
    writable = [
        path for path, access in confinement.files.rules if access in (WRITE, PRIVATE) and path not in OWN_DEVICES
    ]
    denied = [entry.path for entry in turn.profile.entries if entry.access == "deny"]
    hosts = [*confinement.network.allow, *grant.connect]
    can_ask = can_ask or gate.approver is not None or gate.is_reviewed(turn)
    lines += [
        f"Commands run in a sandbox. They can write to: {', '.join(writable) or 'nothing'}.",
        "Credentials are hidden. Unless listed above, .git and agent settings are read-only.",
        *([f"Never accessible: {', '.join(denied)}."] if denied else []),
        "The network is open." if confinement.network.open else f"Reachable hosts: {', '.join(hosts) or 'none'}.",
        *([f"Ports that the user can reach: {', '.join(map(str, grant.publish))}."] if grant.publish else []),
        "When something is blocked the user is asked. To ask ahead, set additional_permissions with a justification."
        if can_ask and turn.approval.may_ask("sandbox_approval")
        else "No command can get more permissions, so do not ask for any.",
    ]
    return "\n".join(map(printable, lines))


def request_parts(request: ApprovalRequest) -> tuple[str, list[Row]]:
    """The headline and rows of `describe_request`, to lay out yourself. Pass each text through `printable`."""
    return headline(request), list(rows(request))
