"""Here-documents as bash delimits them, to hold against what the grammar made of them."""

import re
from typing import NamedTuple

from turngate.rules.syntax import Budget
from turngate.rules.words import SIMPLE_WORD, VARIABLE, as_typed, unquote

_QUOTED_OPENING = re.compile(rb"""(?<!<)<<(-?) *+('\w++'|"\w++")""")
_CODE = re.compile(rf"\\.|{VARIABLE}|(`|\$[({{\[])", re.DOTALL)


class Heredoc(NamedTuple):
    body: str
    expands: bool
    end: int
    """The offset just past the closing delimiter."""


class Masked(NamedTuple):
    to_read: bytes
    to_parse: bytes
    starts: set[int]
    """Where each body that was masked begins."""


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


def mask_quoted_bodies(source: bytes, budget: Budget) -> Masked:
    """Put filler in what look like quoted here-documents. No offset moves."""
    budget.spend(len(source) // 8)
    readable, masked, starts, position = bytearray(source), bytearray(source), set(), 0
    while opening := _QUOTED_OPENING.search(source, position):
        start = source.find(b"\n", opening.end()) + 1
        document = find_heredoc(source, opening[2].decode(), start, strip_tabs=bool(opening[1])) if start else None
        if document is None:
            break
        end = max(source.rfind(b"\n", start, document.end), start)
        masked[start:end] = b"." * (end - start)
        if source.startswith(b" 2>&1 |", opening.end()):
            # The grammar takes a redirect or a pipe here, but not both, and this redirect settles nothing.
            redirect = slice(opening.end(), opening.end() + len(b" 2>&1"))
            readable[redirect] = masked[redirect] = b" " * len(b" 2>&1")
        starts.add(start)
        position = document.end
    return Masked(bytes(readable), bytes(masked), starts)


def first_code(text: str) -> int | None:
    """Where the first expansion that could run something starts, in text that is expanded as if in double quotes."""
    return next((found.start() for found in _CODE.finditer(text) if found[1]), None)
