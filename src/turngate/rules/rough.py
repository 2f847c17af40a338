"""The reading of last resort, for text that the grammar rejects or may have misread.

It takes a command to start wherever one could, even inside quotes, so it sees too many rather than too few.
"""

import re

from turngate.rules.syntax import Budget, SimpleCommand, Syntax
from turngate.rules.words import ASSIGNMENT, DESCRIPTOR, NAME, PARENTHESES, RESERVED, expand

_START = re.compile(r"^|[;&|()`\n]|\{(?=[ \t])")
_WORD_PART = (
    rf"""[^ \t\n;&|<>()`'"\\$]++|\\.?|'[^']*+'|"(?>[^"\\$]++|\\.|\${PARENTHESES}|\$)*+"|\$'(?>[^'\\]|\\.)*+'"""
    rf"""|[$<>]{PARENTHESES}|\$\{{[^{{}}]*+\}}|\$\[[^\[\]]*+\]|\$"""
)
_OPERATOR = rf"(?:{DESCRIPTOR}|\{{{NAME}\}})?(?:&>>?|<<[<-]?|[<>]&|<>|>[>|]?|<)(?!\()"
# A backtick may close the substitution that the command is in, or open one among its words.
_TOKENS = [
    re.compile(rf"[ \t]*+(?:{_OPERATOR}[ \t]*+(?>{part})++|(?!#)((?>{part})++))", re.DOTALL)
    for part in (_WORD_PART, _WORD_PART + r"|`[^`]*+`")
]
_CONTINUATION = re.compile(r"(\\\\)|\\\n")
_CONTINUATION_OUTSIDE_COMMENTS = re.compile(r"(\\\\|(?<!\S)#[^\n]*+)|\\\n")
_ESCAPED_IN_BACKTICKS = re.compile(r"\\++([`$])|\\(\\)")
_BEFORE_A_COMMAND = RESERVED | {"time", "-p"}


def read_roughly(text: str, syntax: Syntax, budget: Budget) -> None:
    syntax.understood = False
    has_backtick = "`" in text
    forms = [text, _ESCAPED_IN_BACKTICKS.sub(r"\1\2", text)] if has_backtick else [text]
    forms += [lines.sub(r"\1", form) for form in forms for lines in (_CONTINUATION, _CONTINUATION_OUTSIDE_COMMENTS)]
    seen = set()
    for form in dict.fromkeys(forms):
        for start in _START.finditer(form):
            for tokens in _TOKENS if has_backtick else _TOKENS[:1]:
                words = _words_from(form, start.end(), tokens, syntax, budget)
                if words and words not in seen:
                    seen.add(words)
                    syntax.commands.append(SimpleCommand(words))


def _words_from(text: str, start: int, tokens: re.Pattern[str], syntax: Syntax, budget: Budget) -> tuple[str, ...]:
    words: list[str] = []
    position = start
    while token := tokens.match(text, position):
        position = token.end()
        word = token[1]
        if word and not words and ASSIGNMENT.match(word):
            syntax.add_assignment(word)
        elif word and (words or word not in _BEFORE_A_COMMAND):
            words += expand(word)
    budget.spend((position - start) // 2)
    return tuple(words)
