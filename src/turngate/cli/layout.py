"""Colour and line breaks for a question."""

import re
from collections.abc import Iterator
from unicodedata import east_asian_width

from turngate import printable

BOLD, RED, GREEN, YELLOW, CYAN = "\x1b[1m", "\x1b[31m", "\x1b[32m", "\x1b[33m", "\x1b[36m"
_PLAIN = "\x1b[0m"
_NARROWEST = 10


class Layout:
    def __init__(self, width: int, colour: bool) -> None:
        self._width = width
        self._colour = colour

    def paint(self, style: str, text: str) -> str:
        return f"{style}{text}{_PLAIN}" if self._colour and style else text

    def lines(self, lead: str, indent: int, style: str, text: str) -> list[str]:
        """The first starts with `lead`, and the rest are indented.

        Left to the terminal, the rest would start at the margin, where it could pass for a line of turngate's own.
        """
        parts = _wrapped(printable(text), max(_NARROWEST, self._width - indent - 1))
        return [f"{' ' * indent if index else lead}{self.paint(style, part)}" for index, part in enumerate(parts)]


def _wrapped(text: str, room: int) -> Iterator[str]:
    """Counts columns and drops no space, unlike `textwrap`. It breaks after a space if the word then fits whole."""
    if text.isascii() and len(text) <= room:
        yield text
        return
    line, used = "", 0
    for word in re.findall(r"[^ ]+ ?| ", text):
        widths = [2 if east_asian_width(char) in ("W", "F") else 1 for char in word]
        if used + sum(widths) > room >= sum(widths):
            yield line
            line, used = "", 0
        for char, columns in zip(word, widths, strict=True):
            if used + columns > room:
                yield line
                line, used = "", 0
            line, used = line + char, used + columns
    yield line
