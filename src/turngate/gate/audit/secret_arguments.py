"""Finding secrets by their place in a command: after an option, or on the way to a program's input."""

import re
from collections.abc import Iterator, Sequence

from turngate.gate.audit.redact import Span, is_secret_name
from turngate.policy.passwords import JOINED_PASSWORD, PASSWORD_OPTIONS

_SETTERS = frozenset(("set", "setenv", "config"))
_READERS = frozenset(("chpasswd", "passwd", "login", "secret", "kinit", "cryptsetup"))
_RUN_THEIR_INPUT = frozenset(("sh", "bash", "eval", "xargs"))
_USER_OPTIONS = ("-u", "--user")
_TELLING_WORDS = _READERS.union(
    PASSWORD_OPTIONS, JOINED_PASSWORD, _USER_OPTIONS, ("sudo", "base64", "netrc", "sqlplus")
)
_TAKES_AN_ASSIGNMENT = ("-e", "--env", "--build-arg", "--set", "export", "env")
_TAKES_NO_SECRET = ("-stdin", "-file", "-path", "-fd", "with-token")
_NOT_IN_NAMES = str.maketrans(dict.fromkeys("!\"#$%&'()*+,./:;<=>?@[\\]^`{|}~", " "))

_QUOTED = r""""(?>[^"\\]|\\.)*+"|(?!(?<=\w)'(?:s|t|d|m|ll|re|ve) )'[^']*+'"""
_WORD_OR_END = rf"""(?s)\\\n|(?P<end>[;&|`\n]++)|(?P<word><<<|>>?|(?>{_QUOTED}|\\[^\n]|[^\s;&|()<>`\\])++)"""
_AROUND_A_WORD = "\"'[],"
"""Quotation marks, and what surrounds the words of an argv in a program's source."""
_MOST_NESTING = 3


def may_hold_secret_arguments(text: str) -> bool:
    """False for most commands, which are then spared the patterns."""
    words = set(text.translate(_NOT_IN_NAMES).split())
    return not words.isdisjoint(_TELLING_WORDS) or any(map(is_secret_name, words))


def secret_arguments(words: Sequence[str]) -> Iterator[tuple[int, int]]:
    """The index of each word of one command that ends in a secret, and where in the word that starts."""
    program, sets = "", False
    for index, word in enumerate(words):
        before = words[index - 1] if index else ""
        if (start := _secret_start(program, before, word)) is not None:
            yield index, start
        elif sets and _is_setting(before) and not _is_option(word):
            yield index, 0
        elif (name := word.rpartition("/")[2]) in PASSWORD_OPTIONS or name in JOINED_PASSWORD:
            program = name
        sets = sets or word in _SETTERS
    if _ends_in_a_password(words):
        yield len(words) - 1, 0


def argument_spans(script: str, nesting: int = _MOST_NESTING) -> Iterator[Span]:
    """The same for a script, and for the scripts that it quotes."""
    piped: list[re.Match[str]] = []
    for command, end in _commands(script):
        words = [word[0].strip(_AROUND_A_WORD) for word in command]
        for index, start in secret_arguments(words):
            word = command[index]
            yield word.start() + (start and word[0].find(words[index]) + start), word.end()
        printed = _printed(command, words)
        if _reads_a_secret(words):
            yield from (word.span() for word in piped)
            yield from (word.span() for word, before in zip(command[1:], words, strict=False) if before == "<<<")
        elif len(words) > 2 and words[-2] in (">", ">>") and re.search(r"pass(?!wd)|token|secret|netrc", words[-1]):
            yield from (word.span() for word in printed)
        piped = printed if end == "|" else []
    for quoted in re.finditer(rf"(?s)\\.|{_QUOTED}", script) if nesting else ():
        if " " in quoted[0]:
            offset = quoted.start() + 1
            yield from ((offset + start, offset + end) for start, end in argument_spans(quoted[0][1:-1], nesting - 1))


def _commands(script: str) -> Iterator[tuple[list[re.Match[str]], str]]:
    """Each one's words, and what ends it. Not the shell's grammar, as the text may be any program, or prose."""
    words: list[re.Match[str]] = []
    for token in re.finditer(_WORD_OR_END, script):
        if token["end"]:
            yield words, token["end"].rstrip("\n")
            words = []
        elif token["word"]:
            words.append(token)
    yield words, ""


def _secret_start(program: str, before: str, word: str) -> int | None:
    options = PASSWORD_OPTIONS.get(program, ())
    if program == "curl" and re.fullmatch(r"-[fsSLkvi]+u", before):
        before = "-u"
    if before in options or before in _USER_OPTIONS:
        user, colon, password = word.partition(":")
        if re.fullmatch(r"[\d.]+:[\d:]+", word):  # Ports, or a user and a group.
            return None
        if before in _USER_OPTIONS and colon and password:
            return None if password.startswith(("/", "$")) or password == user else len(user) + 1
        return 0 if before in options and not _is_option(word) else None
    if _takes_a_secret(before) and not _is_option(word):
        return 0
    if before == "sqlplus" and word.find("/") > 0:
        return word.index("/") + 1
    name, equals, value = word.partition("=")
    if equals and (name in options or name == "--from-literal"):
        return len(name) + 1
    is_assignment = name.startswith("--") or (before in _TAKES_AN_ASSIGNMENT and " " not in value)
    if equals and is_assignment and is_secret_name(name):
        return len(name) + 1
    is_joined = word[:2] in options or (word[:2] == "-p" and program in JOINED_PASSWORD)
    return 2 if is_joined and word[2:] else None


def _takes_a_secret(option: str) -> bool:
    if not option.startswith("-") or "=" in option or option.startswith(("--no-", "--ask-")):
        return False
    return option.islower() and is_secret_name(option) and not option.endswith(_TAKES_NO_SECRET)


def _is_setting(word: str) -> bool:
    """As in `config set auth_token VALUE`."""
    return (
        "=" not in word and " " not in word and not word.startswith("-") and is_secret_name(word) and word != "secret"
    )


def _is_option(word: str) -> bool:
    return word in ("<<<", ">", ">>") or bool(re.fullmatch(r"-[A-Za-z]?|--?[a-z-]+(?:=.*)?", word))


def _ends_in_a_password(words: Sequence[str]) -> bool:
    if "htpasswd" in words:
        return any(word.startswith("-") and "b" in word for word in words)
    return list(words[-3:-1]) == ["vault", "login"] and not _is_option(words[-1])


def _reads_a_secret(words: Sequence[str]) -> bool:
    if "sudo" in words and any(re.fullmatch(r"-[A-Za-z]*S[A-Za-z]*", word) for word in words):
        return words[-1] not in _RUN_THEIR_INPUT
    if _RUN_THEIR_INPUT.intersection(words[:4]):
        return False
    if "base64" in words:
        return not {"-d", "-D", "--decode"}.intersection(words)
    return any(word in _READERS or (word.endswith(_TAKES_NO_SECRET) and is_secret_name(word)) for word in words)


def _printed(command: list[re.Match[str]], words: list[str]) -> list[re.Match[str]]:
    """What an `echo` or `printf` prints."""
    start = next((index for index, word in enumerate(words) if word in ("echo", "printf")), len(words)) + 1
    end = len(words) - 2 if words[-2:-1] in ([">"], [">>"]) else len(words)
    is_plain = not any(word[0].endswith("$") for word in command[start:end])  # The words of a `$(` are a command.
    return [word for word in command[start:end] if is_plain and word[0] not in ("-n", "-e")]
