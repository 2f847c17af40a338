"""What msgspec leaves out when it refuses a word: the words that it would take."""

from collections.abc import Iterator
from typing import Any, Literal, get_args, get_origin

from msgspec.structs import fields


def choices_hint(error: Exception, kind: Any) -> str:
    """Empty unless the error is about a word in one of that message's own members."""
    for field in fields(kind) if str(error).startswith("Invalid enum value") else ():
        if str(error).endswith(f"`$.{field.encode_name}`"):
            return f"; choose from {', '.join(_words(field.type))}"
    return ""


def _words(annotation: object) -> Iterator[str]:
    for part in get_args(annotation):
        yield from [part] if get_origin(annotation) is Literal else _words(part)
