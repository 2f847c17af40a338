"""A call's record as an MCP result."""

from typing import Any

from mcp import types

from turngate import Result

_TEXT = {"type": "string"}
_OBJECTS = {"type": "array", "items": {"type": "object"}}
# Clients check every result against this, so it goes no deeper than a program needs to find its way.
RECORD_SCHEMA = {
    "type": "object",
    "properties": {
        "status": {
            "type": "string",
            "enum": ["completed", "denied", "declined", "forbidden", "timed_out", "cancelled", "failed"],
            "description": "completed: it ran, whatever the exit code.",
        },
        "reason": {"anyOf": [_TEXT, {"type": "null"}]},
        "exit_code": {"anyOf": [{"type": "integer"}, {"type": "null"}]},
        "stdout": _TEXT,
        "stderr": _TEXT,
        "truncated": {"type": "boolean"},
        "denials": {**_OBJECTS, "description": "What the sandbox blocked: op and target."},
        "approvals": _OBJECTS,
        "attempts": _OBJECTS,
        "notes": {"type": "array", "items": _TEXT},
        "data": {"type": "object", "description": "What the tool reports besides output, such as session_id."},
    },
    "required": ["status", "reason", "exit_code", "stdout", "stderr", "truncated", "denials", "approvals", "attempts"],
}


def tool_result(result: Result) -> types.CallToolResult:
    """Some clients show the model the text alone and others the record alone, so each says everything."""
    record = result.to_dict()
    # The caller has its input, and `stdout` holds a hook's replacement.
    del record["input"]
    record.pop("replacement", None)
    return types.CallToolResult(
        content=[types.TextContent(type="text", text=_encodable(result.model_output))],
        structured_content=_encodable(record),
        is_error=result.status != "completed",
    )


def refusal(message: str) -> types.CallToolResult:
    """For a request that never reached the gate, and so has no record."""
    return types.CallToolResult(content=[types.TextContent(type="text", text=message)], is_error=True)


def _encodable(value: Any) -> Any:
    """A file name that is not UTF-8 holds lone surrogates, which the SDK cannot write."""
    if isinstance(value, str):
        return value if value.isascii() else value.encode(errors="backslashreplace").decode()
    if isinstance(value, list):
        return [_encodable(item) for item in value]
    if isinstance(value, dict):
        return {_encodable(key): _encodable(item) for key, item in value.items()}
    return value
