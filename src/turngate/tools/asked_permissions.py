"""Reads the permissions that a model asks for, in turngate's shape or in Codex's."""

from collections.abc import Mapping
from typing import Any

from turngate.errors import InputError
from turngate.gate.inputs import absolute_path, check_keys, optional, system_texts
from turngate.policy.hosts import join_endpoint, split_endpoint
from turngate.policy.permissions import Permissions

MOST_ITEMS = 256
_PATHS = {"type": "array", "items": {"type": "string"}}
PERMISSIONS_SCHEMA = {
    "type": "object",
    "properties": {
        "read": {**_PATHS, "description": "Hidden files or folders to read."},
        "write": {**_PATHS, "description": "Files, folders or devices to write. Name a .git folder to commit."},
        "connect": {**_PATHS, "description": "host:port, or the path of a Unix socket."},
        "publish": {
            "type": "array",
            "items": {"type": "integer"},
            "description": "Ports of a server in the sandbox that the user should be able to open.",
        },
        "network": {"type": "boolean", "description": "The whole network. Prefer connect."},
    },
    "additionalProperties": False,
}


def read_permissions(given: object, cwd: str) -> Permissions:
    asked = given.to_dict() if isinstance(given, Permissions) else given
    if not isinstance(asked, Mapping):
        raise InputError(f"permissions must be an object, not {type(given).__name__}")
    check_keys(asked, ("read", "write", "connect", "publish", "network", "file_system"), "permission")
    file_system = optional(asked, "file_system", dict) or {}
    check_keys(file_system, ("read", "write"), "file_system permission")

    def paths(kind: str) -> list[str]:
        listed = [*_listed(asked, kind), *_listed(file_system, kind)]
        return sorted({absolute_path(f"a path to {kind}", path, cwd) for path in listed})

    endpoints = sorted({_endpoint(text, cwd) for text in _listed(asked, "connect")})
    return Permissions(paths("read"), paths("write"), endpoints, _ports(asked), _network(asked))


def _listed(asked: Mapping[str, Any], kind: str) -> list[str]:
    items = system_texts(f"`{kind}`", asked.get(kind) or [])
    if len(items) > MOST_ITEMS:
        raise InputError(f"`{kind}` lists more than {MOST_ITEMS} items; ask for their folder")
    return items


def _endpoint(text: str, cwd: str) -> str:
    if text.startswith(("/", "~/", "./")):
        return absolute_path("a socket", text, cwd)
    try:
        return join_endpoint(*split_endpoint(text))
    except ValueError as error:
        raise InputError(f"`connect` takes host:port or a socket's path, not {text!r}: {error}") from None


def _ports(asked: Mapping[str, Any]) -> list[int]:
    ports = optional(asked, "publish", list) or []
    if len(ports) > MOST_ITEMS or not all(type(port) is int and 0 < port < 65536 for port in ports):
        raise InputError(f"`publish` takes up to {MOST_ITEMS} port numbers, each from 1 to 65535")
    return sorted(set(ports))


def _network(asked: Mapping[str, Any]) -> bool:
    if isinstance(network := asked.get("network"), Mapping):
        check_keys(network, ("enabled",), "network permission")
        return bool(optional(network, "enabled", bool))
    return bool(optional(asked, "network", bool))
