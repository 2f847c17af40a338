"""The reading of last resort, for text that the grammar rejects or may have misread.

It takes a command to start wherever one could, even inside quotes, so it sees too many rather than too few.
"""

import re
from collections.abc import Iterator

from turngate.rules.syntax import Budget, SimpleCommand
from turngate.rules.words import ASSIGNMENT, NAME, RESERVED, expand

_START = re.compile(r"^|[;&|()`\n]|[{}](?=[ \t])")
_WORD = (
    r"""(?:[^ \t\n;&|<>()`'"\\$]++|\\.|'[^']*+'|"(?:[^"\\]++|\\.)*+"|\$'(?:[^'\\]|\\.)*+'"""
    r"""|\$\([^()]*+\)|\$\{[^{}]*+\}|\$)++"""
)
_REDIRECT = rf"(?:[0-9]++|\{{{NAME}\}})?(?:&>>?|<<[<-]?|[<>]&|<>|>[>|]?|<)[ \t]*+(?:{_WORD}|`[^`]*+`)"
_TOKEN = re.compile(rf"[ \t]*+(?:{_REDIRECT}|(?!#)({_WORD}))", re.DOTALL)
_CONTINUATION = re.compile(r"(\\\\)|\\\n")
_ESCAPED_IN_BACKTICKS = re.compile(r"\\++([`$])")


def rough_commands(text: str, budget: Budget) -> Iterator[SimpleCommand]:
    joined = _CONTINUATION.sub(r"\1", text)
    unescaped = _ESCAPED_IN_BACKTICKS.sub(r"\1", joined) if "`" in text else joined
    seen = set()
    for form in dict.fromkeys((text, joined, unescaped)):
        for start in _START.finditer(form):
            words = _words_from(form, start.end(), budget)
            if words and words not in seen:
                seen.add(words)
                yield SimpleCommand(words)


def _words_from(text: str, start: int, budget: Budget) -> tuple[str, ...]:
    words: list[str] = []
    position = start
    while token := _TOKEN.match(text, position):
        position = token.end()
        word = token[1]
        if word and (words or not (word in RESERVED or ASSIGNMENT.match(word))):
            words += expand(word)
    budget.spend((position - start) // 2)
    return tuple(words)
