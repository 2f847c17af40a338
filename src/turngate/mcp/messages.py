"""From a line to the SDK's messages, and to the error that JSON-RPC prescribes for what is not one."""

import json
import re
from contextlib import suppress
from typing import Any

from mcp import types
from pydantic_core import from_json

from turngate.json_size import TOO_MANY_VALUES, has_too_many_values
from turngate.mcp.limits import LINE_BYTES
from turngate.mcp.streams import KEPT_OF_EACH_END, Oversized

# Clients write a request's id either first or last.
_ID = rb'"id" ?: ?(-?\d{1,20}|"[ !#-\[\]-~]{0,128}")'
_ID_FIRST = rb'\s*\{(?: ?"\w+" ?: ?"[\w./]*",)* ?%b ?,' % _ID
_ID_LAST = rb', ?%b(?:, ?"\w+" ?: ?"[\w./]*")* ?\}\s*\Z' % _ID


class Rejected(Exception):
    def __init__(self, code: int, message: str, request_id: types.RequestId | None = None) -> None:
        super().__init__(message)
        self.reply = types.JSONRPCError(jsonrpc="2.0", id=request_id, error=types.ErrorData(code=code, message=message))


def decode(line: bytes | Oversized) -> Any:
    if isinstance(line, Oversized):
        raise Rejected(types.INVALID_REQUEST, f"the message is longer than {LINE_BYTES >> 20} MiB", _id(line.ends))
    if has_too_many_values(line):
        raise Rejected(types.INVALID_REQUEST, TOO_MANY_VALUES, _id(line))
    try:
        return from_json(line, allow_inf_nan=False)
    except ValueError as error:
        raise Rejected(types.PARSE_ERROR, f"the line is not JSON in UTF-8: {error}", _id(line)) from None


def message_from(value: Any) -> types.JSONRPCMessage:
    is_request = isinstance(value, dict) and "method" in value and "id" in value
    with suppress(ValueError):
        message = types.jsonrpc_message_adapter.validate_python(value, by_name=False)
        # With an id of the wrong type, a request passes for a notification, and its sender would wait for ever.
        if not is_request or isinstance(message, types.JSONRPCRequest) or _is_padded_notification(value):
            return message
    request_id = value["id"] if is_request and type(value["id"]) in (int, str) else None
    raise Rejected(types.INVALID_REQUEST, "this is not a JSON-RPC 2.0 request, notification or response", request_id)


def _is_padded_notification(value: dict[str, Any]) -> bool:
    """Some clients write an absent id as null."""
    return value["id"] is None and str(value["method"]).startswith("notifications/")


def _id(line: bytes) -> types.RequestId | None:
    """Of a request that cannot be parsed. A response has an id too, but that one is the server's own."""
    head, tail = line[:KEPT_OF_EACH_END], line[-KEPT_OF_EACH_END:]
    found = re.match(_ID_FIRST, head) or re.search(_ID_LAST, tail)
    with suppress(ValueError):
        return json.loads(found[1]) if found and b'"method"' in head + tail else None
    return None
