"""Bash words: quote removal, and a mark on each part whose value only the running shell knows."""

import re

UNKNOWN = "\0"
"""Stands on both sides of an expansion or wildcard in a word. No real argument can hold it."""
COMPUTED = f"{UNKNOWN}$_{UNKNOWN}"
"""A word of which nothing is known."""

NAME = r"[A-Za-z_][A-Za-z0-9_]*+"
VARIABLE = rf"\$(?:{NAME}|[0-9?#@*!$-]|\{{(?:{NAME}|[0-9]++)(?::?-[\w./:-]*+)?\}})"
DESCRIPTOR = r"[0-9]{1,9}+"
"""Before a redirect. Bash takes a number that is too large for one as an argument."""
PARENTHESES = r"\((?>[^()]++|\((?>[^()]++|\([^()]*+\))*+\))*+\)"
_DOLLAR = rf"{VARIABLE}|\$(?![({{\[]|\\\n)"
_ANSI_C = r"\$'(?>[^'\\]|\\.)*+'"
WORD = rf"""(?!\#)(?>[^ \t\n;&|<>()`'"\\$]++|\\.|'[^']*+'|"(?>[^"\\$`]++|\\.|{_DOLLAR})*+"|{_ANSI_C}|{_DOLLAR})++"""
"""A whole word that runs nothing when it is expanded."""

SIMPLE_WORD = re.compile(WORD, re.DOTALL)
ASSIGNMENT = re.compile(rf"({NAME})\+?=")
RESERVED = frozenset(
    ("!", "{", "}", "[[", "]]", "case", "coproc", "do", "done", "elif", "else", "esac", "fi", "for", "function", "if")
) | {"in", "select", "then", "until", "while"}

_SPECIAL = re.compile(r"""[\\'"$*?\[{`(]""")
_EXPANSION = rf"{VARIABLE}|[$<>]{PARENTHESES}|\$\{{[^{{}}]*+\}}|\$\[[^\[\]]*+\]|`[^`]*+`|\$[({{\[]|`"
_PART = re.compile(
    rf"""(?P<ansi>{_ANSI_C})|'(?P<single>[^']*+)'|\$?"(?P<double>(?>[^"\\$]++|\\.|\${PARENTHESES}|\$)*+)"|\\(?P<escaped>.)"""
    rf"""|(?P<expansion>{_EXPANSION})|(?P<wildcard>[*?])|(?P<group>[\[{{])""",
    re.DOTALL,
)
_IN_DOUBLE_QUOTES = re.compile(rf'\\([$`"\\\n])|(?![<>])(?:{_EXPANSION})')
_ANSI_ESCAPE = re.compile(r"""\\(?:([0-7]{1,3})|x([0-9a-fA-F]{1,2})|u([0-9a-fA-F]{1,4})|U([0-9a-fA-F]{1,8})|(.))""")
_ANSI_LETTERS = dict(zip("abeEfnrtv\\'\"?", "\a\b\x1b\x1b\f\n\r\t\v\\'\"?", strict=True)) | {"c": COMPUTED}
_BRACE_LIST = re.compile(r"([\w./=+-]*+)\{([\w./=+-]*+(?:,[\w./=+-]*+){1,32})\}([\w./=+-]*+)")


def is_literal(text: str) -> bool:
    return not _SPECIAL.search(text)


def expand(text: str) -> list[str]:
    """The arguments that one word of a script becomes."""
    if not _SPECIAL.search(text):
        return [text]
    if braces := _BRACE_LIST.fullmatch(text):
        return [word for item in braces[2].split(",") if (word := braces[1] + item + braces[3])]
    return [unquote(text)]


def unquote(text: str) -> str:
    open_ended = False
    last_bracket, last_brace = text.rfind("]"), text.rfind("}")
    has_brace_list = "," in text or ".." in text

    def replace(part: re.Match[str]) -> str:
        nonlocal open_ended
        kind = part.lastgroup
        value = part[kind or 0]
        if kind == "ansi":
            return _decode_ansi_c(value[2:-1])
        if kind == "double":
            return _IN_DOUBLE_QUOTES.sub(_replace_in_double_quotes, value)
        if kind in ("single", "escaped"):
            return value
        if kind == "group" and part.start() > (last_bracket if value == "[" else last_brace if has_brace_list else -1):
            return value
        open_ended = open_ended or kind != "wildcard"
        return _mark(value)

    word = _PART.sub(replace, text)
    # An unquoted expansion may split, so what follows it need not end the first argument.
    return word + UNKNOWN if open_ended and not word.endswith(UNKNOWN) else word


def with_substitutions(text: str) -> str:
    """Like `unquote`, for a word that runs something when it is expanded."""
    word = unquote(text)
    if UNKNOWN not in word or (ASSIGNMENT.match(word) and not ASSIGNMENT.match(text)):
        return COMPUTED
    # Quotes inside a substitution can mislead `unquote` about where it ends.
    return word if word.endswith(UNKNOWN) else word + UNKNOWN


def as_typed(word: str) -> str:
    return word.replace(UNKNOWN, "")


def is_all_unknown(word: str) -> bool:
    return word.startswith(UNKNOWN) and not any(word.split(UNKNOWN)[::2])


def could_be(word: str, literal: str) -> bool:
    """Whether a word with unknown parts could turn out to be this one."""
    return literal.startswith(word.partition(UNKNOWN)[0]) and literal.endswith(word.rpartition(UNKNOWN)[2])


def program_name(word: str) -> str:
    return word.rpartition("/")[2]


def _mark(expansion: str) -> str:
    return COMPUTED if expansion.startswith(("$(", "<(", ">(", "`")) else UNKNOWN + expansion + UNKNOWN


def _replace_in_double_quotes(part: re.Match[str]) -> str:
    return _mark(part[0]) if part[1] is None else part[1].strip("\n")


def _decode_ansi_c(text: str) -> str:
    def replace(escape: re.Match[str]) -> str:
        if escape[5] is not None:
            return _ANSI_LETTERS.get(escape[5], escape[0])
        code = int(escape[1], 8) if escape[1] else int(escape[2] or escape[3] or escape[4], 16)
        # Beyond ASCII the result depends on the locale, and a NUL ends the string.
        return chr(code) if 0 < code < 128 else COMPUTED

    return _ANSI_ESCAPE.sub(replace, text)
