"""What of a call may be written down: no secret, no file's content, and nothing of unbounded size."""

import os
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import islice
from typing import Any

from turngate.policy.environment import looks_secret

Span = tuple[int, int]

REDACTED = "[redacted]"
MOST_CHARACTERS = 1 << 16
"""For all the text in one value, such as a call's input."""
_MARGIN = 4096
_MOST_ITEMS = 1000
_MOST_DEPTH = 12
_MOST_LEARNED = 256
_SHORTEST_KNOWN_SECRET = 6
"""A shorter value, such as `1` or `true`, would be found in text that has nothing to do with it."""
_BODIES = frozenset(
    ("patch", "input", "diff", "content", "contents", "content_base64", "stdin", "file_text", "old_str", "new_str")
)
# Text with none of these has nothing for the modules that find secrets, which are then not loaded.
_HINT_SIGNS = frozenset("=:-_|<>")
_HINTS = (
    "akia",
    "asia",
    "aiza",
    "eyj",
    "sg.",
    "hvs.",
    "ya29.",
    "bearer",
    "login",
    "identified",
    "sqlplus",
    "auth",
    "token",
    "secret",
    "pass",
    "key",
)
_MORE_SECRET_NAMES = ("pass", "pwd", "pw", "_sig", "signature")


@lru_cache(256)
def is_secret_name(name: str) -> bool:
    """Of an option, a field or a variable."""
    name = name.strip("-").replace("-", "_").replace(".", "_")
    return looks_secret(name, "") or f"_{name}".lower().endswith(_MORE_SECRET_NAMES)


def secret_values(variables: Iterable[tuple[object, object]]) -> frozenset[str]:
    """What to look for, given variables of which some hold secrets."""
    return frozenset(
        spelling
        for name, value in variables
        if isinstance(value, str) and looks_secret(str(name), value[:_MARGIN])
        # `SSH_AUTH_SOCK` and its like only say where a secret is, and a denial has to name that place.
        if not (value.startswith("/") and os.path.exists(value))
        for spelling in _spellings(value)
    )


def _spellings(secret: str) -> set[str]:
    """The secret and its telling parts, as a URL, a host name, a script or JSON would hold them."""
    secret = secret[:MOST_CHARACTERS].strip()
    login = secret.partition("://")[2].rpartition("@")[0]
    parts = {secret, *secret.splitlines()[:64], login.partition(":")[2]}
    if secret.startswith(("Bearer ", "Basic ")):
        parts.add(secret.partition(" ")[2])
    return {
        spelling
        for part in parts
        if len(part) >= _SHORTEST_KNOWN_SECRET
        for spelling in (
            part,
            part.lower(),
            part.replace("'", "'\\''"),
            part.replace("\\", "\\\\").replace('"', '\\"'),
            "".join(char if char.isalnum() or char in "-._~" else f"%{ord(char):02X}" for char in part[:256]),
        )
    }


class Redactor:
    """For one call. A secret that it has recognised once is left out wherever else it shows."""

    def __init__(self, secrets: Iterable[str], private: str | None = None) -> None:
        """`private` is left out wherever it is a whole value, however short it is."""
        self._secrets = set(secrets)
        self._private = private
        self._harmless: object = None
        """The last text with nothing to recognise. A call's command comes twice, as input and as action."""
        self._learned = 0
        self._room = 0
        if private:
            self.learn(private)

    def learn(self, value: str) -> None:
        """A plain word, a path or a phrase is not looked for, since it would take harmless text with it."""
        value = value.strip().strip("\\\"'")
        if not _SHORTEST_KNOWN_SECRET <= len(value) <= _MARGIN or value in self._secrets:
            return
        is_plain = (value.isalpha() and value.islower()) or value.startswith(("/", "./", "~/")) or " " in value
        if not is_plain and self._learned < _MOST_LEARNED:
            self._learned += 1
            self._secrets |= _spellings(value)

    def known(self, text: str) -> str:
        """Without the secrets that are known by their value."""
        return _blanked(text, self._known_spans(text))

    def place(self, place: str) -> str:
        """A path or a host. Names mean nothing here: `keycloak:8443` holds no key."""
        from turngate.gate.audit.secret_text import token_spans

        return _blanked(place, [*self._known_spans(place), *token_spans(place)])

    def value(self, value: object) -> Any:
        """A copy in JSON's own types, whatever a caller passed."""
        learned, self._room = self._learned, MOST_CHARACTERS
        copy = self._copy(value, _MOST_DEPTH)
        if self._learned > learned:  # An earlier part may hold what a later one gave away.
            self._room = MOST_CHARACTERS
            copy = self._copy(value, _MOST_DEPTH)
        return copy

    def _text(self, text: str, more: Iterable[Span] = ()) -> str:
        spans = [*more]
        if "<<" in text and not spans:
            from turngate.gate.audit.heredocs import without_heredocs

            text = without_heredocs(text)
        if text != self._harmless and _has_hints(text):
            spans += _recognised_spans(text)
            self._harmless = None if spans else text
        for start, end in spans:
            self.learn(text[start:end])
        return _blanked(text, spans + self._known_spans(text))

    def _known_spans(self, text: str) -> list[Span]:
        spans = []
        for secret in self._secrets:
            end = 0
            while (start := text.find(secret, end)) >= 0:
                end = start + len(secret)
                spans.append((start, end))
        return spans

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
                return {self._name(str(name)): self._field(str(name), item, depth - 1) for name, item in fields}
            if isinstance(value, list | tuple):
                return self._items(value, depth - 1)
        return _left_out(value)

    def _name(self, name: str) -> str:
        self._room -= min(len(name), 256)
        return self._text(name[:_MARGIN])[:256]

    def _field(self, name: str, value: object, depth: int) -> Any:
        is_body = name in _BODIES and value is not None
        # A number under such a name is mostly a count, as `max_output_tokens` is.
        is_text = isinstance(value, str | list | tuple | Mapping) or (type(value) is int and "pass" in name.lower())
        if not is_body and not (is_text and is_secret_name(name[:256])):
            return self._copy(value, depth)
        if isinstance(value, str) and (name == "stdin" or not is_body):
            self.learn(value)
        return _left_out(value) if is_body else REDACTED

    def _items(self, items: list[Any] | tuple[Any, ...], depth: int) -> list[Any]:
        kept = items[:_MOST_ITEMS]
        starts = _secret_starts([item[:_MARGIN] if isinstance(item, str) else "" for item in kept])
        copies = [
            self._fitted(item, starts[index]) if index in starts and isinstance(item, str) else self._copy(item, depth)
            for index, item in enumerate(kept)
        ]
        if len(copies) == 2 and copies[0] in ("apply_patch", "applypatch"):
            copies[1] = _left_out(items[1])
        more = len(items) - len(copies)
        return [*copies, f"[{more} more left out]"] if more else copies

    def _fitted(self, text: str, secret_from: int | None = None) -> str:
        # Redacted with a margin and only then cut, as half a secret is no longer recognised.
        room = max(self._room, 0)
        head = text[: room + _MARGIN]
        if len(head) < len(text):  # What is left out of it can bring its end into view, so that ends between words.
            head = head[: max(head.rfind(" "), head.rfind("\n"), room)]
        kept = self._text(head, () if secret_from is None else [(secret_from, len(head))]) if room else ""
        self._room -= min(len(kept), room)
        is_cut = len(head) < len(text) or len(kept) > room or bool(text and not room)
        return f"{kept[:room]}[cut, of {len(text)} characters]" if is_cut else kept


def _has_hints(text: str) -> bool:
    return not _HINT_SIGNS.isdisjoint(text) or (len(text) > 10 and any(map(text.lower().__contains__, _HINTS)))


def _recognised_spans(text: str) -> Iterator[Span]:
    from turngate.gate.audit import secret_text

    yield from secret_text.token_spans(text)
    yield from secret_text.secret_spans(text)
    if " " in text:
        from turngate.gate.audit.secret_arguments import argument_spans, may_hold_secret_arguments

        if may_hold_secret_arguments(text):
            yield from (secret_text.literal_part(text, *span) for span in argument_spans(text))


def _secret_starts(argv: list[str]) -> dict[int, int]:
    """By the index of each word that ends in a secret, where that starts."""
    if len(argv) > 1 and _has_hints(text := " ".join(argv)):
        from turngate.gate.audit.secret_arguments import may_hold_secret_arguments, secret_arguments

        if may_hold_secret_arguments(text):
            return dict(secret_arguments(argv))
    return {}


def _blanked(text: str, spans: list[Span]) -> str:
    if not spans:
        return text
    parts: list[str] = []
    done = 0
    for start, end in sorted(spans):
        if end > max(start, done):
            if start > done or not parts:
                parts += [text[done:start], REDACTED]
            done = end
    return "".join((*parts, text[done:]))


def _left_out(value: object) -> str:
    if isinstance(value, str | bytes):
        return f"[{len(value)} {'characters' if isinstance(value, str) else 'bytes'} left out]"
    return f"[{type(value).__name__} left out]"
