"""Here-documents as bash delimits them, to hold against what the grammar made of them."""

import re
from typing import NamedTuple

from turngate.rules.words import SIMPLE_WORD, VARIABLE, as_typed, unquote

_CODE = re.compile(rf"\\.|{VARIABLE}|(`|\$[({{\[])", re.DOTALL)


class Heredoc(NamedTuple):
    body: str
    expands: bool
    end: int
    """The offset just past the closing delimiter."""


def find_heredoc(source: bytes, delimiter: str, start: int, *, strip_tabs: bool) -> Heredoc | None:
    """The document whose first line is at `start`, or None if its end cannot be told."""
    if not SIMPLE_WORD.fullmatch(delimiter) or "$" in delimiter:
        return None
    closing = as_typed(unquote(delimiter)).encode()
    position = start
    while position <= len(source):
        end = source.find(b"\n", position)
        end = len(source) if end < 0 else end
        line = source[position:end]
        if (line.lstrip(b"\t") if strip_tabs else line) == closing:
            expands = not any(quote in delimiter for quote in "'\"\\")
            return Heredoc(source[start:position].decode(errors="replace"), expands, end)
        position = end + 1
    return None


def first_code(text: str) -> int | None:
    """Where the first expansion that could run something starts, in text that is expanded as if in double quotes."""
    return next((found.start() for found in _CODE.finditer(text) if found[1]), None)
