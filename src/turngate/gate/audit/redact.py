"""What of a call may be written down: no secret, no file's content, and nothing of unbounded size."""

import os
from collections.abc import Mapping
from itertools import islice
from typing import Any

from turngate.policy.environment import looks_secret

REDACTED = "[redacted]"
MOST_CHARACTERS = 1 << 16
"""For all the text in one value, such as a call's input."""
_MOST_ITEMS = 1000
_MOST_DEPTH = 12
_SHORTEST_KNOWN_SECRET = 6
"""A shorter value, such as `1` or `true`, would be found in text that has nothing to do with it."""
_BODIES = frozenset(("patch", "content", "contents", "content_base64", "stdin", "file_text", "old_str", "new_str"))
# Text with none of these has nothing for `secret_text`, whose patterns take a millisecond to compile.
_HINTS = ("=", ":", "-", "_", "<<", "akia", "asia", "aiza", "eyj", "bearer", "token", "secret", "pass")


def secret_values(variables: Mapping[Any, Any]) -> list[str]:
    return [
        value
        for name, value in variables.items()
        if isinstance(value, str) and len(value) >= _SHORTEST_KNOWN_SECRET and looks_secret(str(name), value)
    ]


class Redactor:
    def __init__(self, secrets: list[str], private: str | None = None) -> None:
        """`private` is left out wherever it is a whole value, however short it is."""
        self._secrets = sorted(secrets, key=len, reverse=True)
        self._private = private
        self._room = 0

    def text(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, REDACTED)
        lowered = text.lower()
        if any(hint in lowered for hint in _HINTS):
            from turngate.gate.audit.secret_text import without_secrets

            return without_secrets(text)
        return text

    def value(self, value: object) -> Any:
        """A copy in JSON's own types, whatever a caller passed."""
        self._room = MOST_CHARACTERS
        return self._copy(value, _MOST_DEPTH)

    def _copy(self, value: object, depth: int) -> Any:
        if isinstance(value, str):
            return _left_out(value) if value == self._private else self._fitted(value)
        if value is None or (isinstance(value, int | float) and abs(value) < 1 << 64):  # Which NaN is not.
            return value
        if isinstance(value, os.PathLike):
            return self._fitted(os.fsdecode(value))
        if depth and self._room > 0:
            self._room -= 1
            if isinstance(value, Mapping):
                fields = islice(value.items(), _MOST_ITEMS)
                return {self.text(str(name)[:256]): self._field(str(name), item, depth - 1) for name, item in fields}
            if isinstance(value, list | tuple):
                return self._items(value, depth - 1)
        return _left_out(value)

    def _field(self, name: str, value: object, depth: int) -> Any:
        if name in _BODIES and value is not None:
            return _left_out(value)
        if isinstance(value, str | list | tuple | Mapping) and looks_secret(name, ""):
            return REDACTED
        return self._copy(value, depth)

    def _items(self, items: "list[Any] | tuple[Any, ...]", depth: int) -> list[Any]:
        copies = [self._copy(item, depth) for item in items[:_MOST_ITEMS]]
        if len(copies) == 2 and copies[0] in ("apply_patch", "applypatch"):
            copies[1] = _left_out(items[1])
        # In an argv, what marks a word as a secret is the word before it.
        for index, (before, word) in enumerate(zip(copies, copies[1:], strict=False), 1):  # noqa: RUF007
            if isinstance(before, str) and isinstance(word, str) and before.startswith("-"):
                from turngate.gate.audit.secret_text import is_secret_argument

                if is_secret_argument(before, word):
                    copies[index] = REDACTED
        more = len(items) - len(copies)
        return [*copies, f"[{more} more left out]"] if more else copies

    def _fitted(self, text: str) -> str:
        # Redacted with a margin and only then cut, as half a secret is no longer recognised.
        room = max(self._room, 0)
        kept = self.text(text[: room + 4096])[:room] if room else ""
        self._room -= len(kept)
        is_cut = len(text) > room + 4096 or (len(kept) == room and len(text) > room)
        return f"{kept}[cut, of {len(text)} characters]" if is_cut else kept


def _left_out(value: object) -> str:
    if isinstance(value, str | bytes):
        return f"[{len(value)} {'characters' if isinstance(value, str) else 'bytes'} left out]"
    return f"[{type(value).__name__} left out]"
