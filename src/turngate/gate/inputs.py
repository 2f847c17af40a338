"""Checks on what a model passes to a tool. A null counts as left out, as models in strict mode send those."""

import os
from collections.abc import Collection, Mapping
from types import MappingProxyType
from typing import Any

from turngate.errors import InputError, choose_from
from turngate.sandbox.streams import Feed

_TYPE_NAMES = {str: "a string", bool: "true or false", dict: "an object", list: "a list", int: "a whole number"}


def object_schema(properties: Mapping[str, Any], *required: str) -> Mapping[str, Any]:
    schema = {"type": "object", "properties": properties, "required": list(required), "additionalProperties": False}
    return MappingProxyType(schema)


def with_updates(input: Mapping[str, Any], updated: Mapping[str, Any], known: Collection[str]) -> dict[str, Any]:
    """Hooks written for other agents send back keys of those agents' own, such as `description`."""
    return {**input, **{key: value for key, value in updated.items() if key in known}}


def check_keys(input: Mapping[str, Any], known: Collection[str], what: str = "parameter") -> None:
    for key in input:
        if key not in known:
            raise InputError(choose_from(what, key, list(known)))


def optional[T](input: Mapping[str, Any], key: str, kind: type[T]) -> T | None:
    value = input.get(key)
    if value is None or (isinstance(value, kind) and (kind is bool or not isinstance(value, bool))):
        return value
    raise InputError(f"`{key}` must be {_TYPE_NAMES[kind]}, not {type(value).__name__}")


def whole_number(input: Mapping[str, Any], key: str) -> int | None:
    """JSON Schema counts 3.0 as an integer, and some clients send every number so."""
    value = input.get(key)
    return int(value) if isinstance(value, float) and value.is_integer() else optional(input, key, int)


def required[T](input: Mapping[str, Any], key: str, kind: type[T]) -> T:
    if (value := optional(input, key, kind)) is None:
        raise InputError(f"`{key}` is required")
    return value


def system_text(what: str, value: object) -> str:
    """Text that can be an argument, a path or a variable."""
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if not isinstance(value, str):
        raise InputError(f"{what} must be a string, not {type(value).__name__}")
    if "\0" in value:
        raise InputError(f"{what} holds a NUL character")
    if not value.isascii():
        try:
            os.fsencode(value)
        except UnicodeEncodeError as error:
            raise InputError(f"{what} holds a character that cannot be encoded, at {error.start}") from None
    return value


def system_texts(what: str, value: object) -> list[str]:
    if not isinstance(value, list | tuple):
        raise InputError(f"{what} must be a list of strings, not {type(value).__name__}")
    return [system_text(f"each item of {what}", item) for item in value]


def input_bytes(what: str, text: str) -> bytes:
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError as error:
        raise InputError(f"{what} holds a character that cannot be encoded, at {error.start}") from None


def script_or_argv(given: object) -> str | list[str]:
    if given is None:
        raise InputError("`command` is required")
    if not isinstance(given, str | list | tuple):
        raise InputError(f"`command` must be a script or a list of arguments, not {type(given).__name__}")
    command = system_text("`command`", given) if isinstance(given, str) else system_texts("`command`", given)
    if not (command.strip() if isinstance(command, str) else command and command[0]):
        raise InputError("`command` is empty")
    return command


def variables(given: object) -> dict[str, str | None]:
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise InputError(f"`env` must be an object, not {type(given).__name__}")
    for name in given:
        if not system_text("a name in `env`", name) or "=" in name:
            raise InputError(f"{name!r} cannot be the name of a variable")
    return {name: None if value is None else system_text(f"`env.{name}`", value) for name, value in given.items()}


def standard_input(given: object) -> bytes | Feed:
    if isinstance(given, bytes | Feed):
        return given
    if not isinstance(given, str):
        raise InputError(f"`stdin` must be a string, not {type(given).__name__}")
    return input_bytes("`stdin`", given)


def absolute_path(what: str, value: object, cwd: str) -> str:
    """With every symlink followed, so that the user is shown what would really be touched."""
    if not (path := system_text(what, value)):
        raise InputError(f"{what} is empty")
    return os.path.realpath(os.path.join(cwd, os.path.expanduser(path)))


def working_folder(workdir: object, cwd: str) -> str:
    """Whether it exists is for the sandbox to find out, as only that sees the session's own /tmp."""
    if workdir in (None, ""):
        return cwd
    return os.path.normpath(os.path.join(cwd, os.path.expanduser(system_text("`workdir`", workdir))))


def seconds(input: Mapping[str, Any], key: str) -> float | None:
    """A span that the input gives in milliseconds."""
    value = input.get(key)
    if value is None:
        return None
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise InputError(f"`{key}` must be a number of milliseconds, not {type(value).__name__}")
    if not value > 0:
        raise InputError(f"`{key}` must be a number of milliseconds above zero, not {value!r}")
    return min(value, 1 << 53) / 1000
