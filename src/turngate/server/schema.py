"""The wire's JSON Schema, made from its types."""

from typing import Any

import msgspec

from turngate.server.protocol.common import Error, RequestId
from turngate.server.protocol.methods import CLIENT_REQUESTS, NOTIFICATIONS, SERVER_REQUESTS


def wire_schema() -> dict[str, Any]:
    """It accepts any one line. A reply names no method, so `results` gives the type of each method's result."""
    requests = {**CLIENT_REQUESTS, **SERVER_REQUESTS}
    types: list[Any] = [
        RequestId,
        Error,
        *NOTIFICATIONS.values(),
        *(each for pair in requests.values() for each in pair),
    ]
    schemas, definitions = msgspec.json.schema_components(types)
    of = dict(zip(types, schemas, strict=True))

    def calls(methods: dict[str, type], **members: object) -> dict[str, Any]:
        shapes = [_object(method={"const": name}, params=of[params], **members) for name, params in methods.items()]
        return {"oneOf": shapes}

    envelopes = {
        "ClientRequest": calls({name: pair[0] for name, pair in CLIENT_REQUESTS.items()}, id=of[RequestId]),
        "ClientNotification": _object(method={"const": "initialized"}),
        "ServerRequest": calls({name: pair[0] for name, pair in SERVER_REQUESTS.items()}, id=of[RequestId]),
        "ServerNotification": calls(NOTIFICATIONS, emittedAtMs={"type": "integer"}),
        "Reply": _object(id=of[RequestId], result={"type": "object"}),
        "ErrorReply": _object(id=of[RequestId], error=of[Error]),
    }
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "One line of the turngate wire",
        "anyOf": [{"$ref": f"#/$defs/{name}"} for name in envelopes],
        "results": {name: of[result] for name, (_, result) in requests.items()},
        "$defs": {**envelopes, **definitions},
    }


def schema_text() -> str:
    return msgspec.json.format(msgspec.json.encode(wire_schema()), indent=1).decode() + "\n"


def _object(**members: object) -> dict[str, Any]:
    return {"type": "object", "properties": members, "required": list(members)}
