"""The command prefix that an "always" answer is saved under, and which later scripts it covers."""

import re
from collections.abc import Callable, Mapping, Sequence

from turngate.policy.environment import looks_secret
from turngate.policy.passwords import JOINED_PASSWORD, PASSWORD_OPTIONS
from turngate.rules.script import Command, Script
from turngate.rules.syntax import TooComplexError
from turngate.rules.usages import TOOLS
from turngate.rules.variables import change_code
from turngate.rules.words import UNKNOWN, program_name
from turngate.rules.wrappers import SHELLS, WRAPPERS

_INTERPRETER = re.compile(
    r"(python|pypy|perl|ruby|php|lua|node)[\d.]*|py|pythonw|nodejs|bun|deno|tsx|ts-node|pwsh|powershell|osascript"
    r"|Rscript|julia|luajit|[gm]?awk|psql|mysql"
)
_INLINE_FLAG = re.compile(r"-[A-Za-z]*[ceEpr]|-[ce]\S*[^A-Za-z].*|--(eval|print|command)(=.*)?|-\w*Command|eval", re.S)
_ASKS_ABOUT_ITSELF = ("--version", "--help", "-V")
# Followed by options alone, each of these could still go on to do anything.
_TOO_BROAD = {"rm", "git", "npm run", "pnpm run", "deno run"} | {
    name for name, usage in TOOLS.items() if usage.rest not in ("data", "unread") or usage.starts
}
_NAMED_VALUE = re.compile(r"([A-Za-z][\w.-]{0,63})\"?\s?[=:]\s?(?=[^:\s])")
_MAX_WORD_LENGTH = 512
_OPTIONS_ONLY_FILTERS = frozenset(("cat", "head", "tail", "wc", "sort", "uniq", "nl", "tac"))
_FILTER_OPTION = re.compile(r"-[bcdfhilnqruvwV]*\d*")
_GREP_OPTION = re.compile(r"-[EFPcinoqvwx]+|-[ABCm]\d+")


def propose_prefix(command: str | Sequence[str], prefix_rule: Sequence[str] | None) -> tuple[str, ...] | None:
    """The model's own suggestion if it is narrow enough and covers the script, else the script's one command."""
    commands = _main_commands(command, {}, _is_usual_place)
    if not commands:
        return None
    if prefix_rule and _all_start_with(commands, prefix_rule) and (suggested := _fit_to_save(tuple(prefix_rule))):
        return suggested
    return _fit_to_save(commands[0]) if len(set(commands)) == 1 else None


def matches_prefix(
    command: str | Sequence[str],
    prefix: Sequence[str],
    env: Mapping[str, str],
    *,
    is_trusted_program: Callable[[str], bool] | None = None,
) -> bool:
    """Whether a grant saved under `prefix` may be given to the whole script.

    `is_trusted_program` vouches for the wrappers and filters around the command. Without it, any name found on
    PATH or in a system folder will do.
    """

    def is_trusted(program: str) -> bool:
        return _is_usual_place(program) and (is_trusted_program is None or is_trusted_program(program))

    commands = _main_commands(command, env, is_trusted)
    return bool(prefix and commands) and _all_start_with(commands, prefix)


def _all_start_with(commands: list[tuple[str, ...]], prefix: Sequence[str]) -> bool:
    return all(words[: len(prefix)] == tuple(prefix) for words in commands)


def _is_usual_place(program: str) -> bool:
    return program.rpartition("/")[:2] in (("", ""), ("/bin", "/"), ("/usr/bin", "/"), ("/usr/local/bin", "/"))


def _main_commands(
    command: str | Sequence[str], env: Mapping[str, str], is_trusted: Callable[[str], bool]
) -> list[tuple[str, ...]]:
    """The commands less wrappers, a leading `cd` and filters; none if the script could do more than they say."""
    try:
        script = Script(command, env)
    except TooComplexError:
        return []
    if not script.understood or change_code(script.variables):
        return []
    commands = _unwrapped(script.commands, is_trusted, writes=False)
    if len(commands) > 1 and commands[0].words[0] == "cd" and not commands[0].writes:
        commands = commands[1:]
    return [it.words for it in commands if not (_is_filter(it) and is_trusted(it.words[0]))]


def _unwrapped(commands: Sequence[Command], is_trusted: Callable[[str], bool], *, writes: bool) -> list[Command]:
    found = []
    for command in commands:
        if command.transparent and command.inner and is_trusted(command.words[0]):
            found += _unwrapped(command.inner, is_trusted, writes=writes or command.writes)
        else:
            found.append(command._replace(writes=writes or command.writes))
    return found


def _is_filter(command: Command) -> bool:
    """It works on the pipe alone. One that named a file could read it with the grant."""
    name, arguments = program_name(command.words[0]), command.words[1:]
    if not command.piped or command.writes or UNKNOWN in "".join(arguments):
        return False
    if name == "grep":
        operands = [word for word in arguments if not _GREP_OPTION.fullmatch(word)]
        return len(operands) == 1 and not operands[0].startswith("-")
    if name in ("head", "tail"):
        arguments = tuple(re.sub(r"(-[nc]) [+-]?(\d+)", r"\1\2", " ".join(arguments)).split())
    return name in _OPTIONS_ONLY_FILTERS and all(map(_FILTER_OPTION.fullmatch, arguments))


def _fit_to_save(words: tuple[str, ...]) -> tuple[str, ...] | None:
    kept = words[: next((index for index in range(len(words)) if _must_not_be_saved(words, index)), len(words))]
    if not kept or UNKNOWN in "".join(kept) or _is_banned(kept):
        return None
    return kept


def _must_not_be_saved(words: tuple[str, ...], index: int) -> bool:
    word = words[index]
    if "\n" in word or len(word) > _MAX_WORD_LENGTH or _holds_secret(word):
        return True
    program = program_name(words[0])
    if word.startswith(_password_options(words[:index])):
        return True
    if word.startswith("-") and "=" not in word and looks_secret(word.replace("-", "_"), ""):
        return True
    # As in `config set auth_token VALUE`.
    if index > 1 and "set" in words[:4] and looks_secret(words[index - 1].replace("-", "_"), ""):
        return True
    return bool(index and (_INLINE_FLAG.fullmatch(word) or "awk" in program) and _runs_code(words[:index]))


def _password_options(before: tuple[str, ...]) -> tuple[str, ...]:
    programs = [program_name(word) for word in before]
    options = [option for program in programs for option in PASSWORD_OPTIONS.get(program, ())]
    return (*options, *(["-p"] if JOINED_PASSWORD.intersection(programs) else []))


def _holds_secret(word: str) -> bool:
    if any(looks_secret("", part) for part in (word, *re.split(r"[\s=:/@\"']", word))):
        return True
    return any(looks_secret(re.sub(r"[.-]", "_", name), "") for name in _NAMED_VALUE.findall(word))


def _runs_code(words: tuple[str, ...]) -> bool:
    """Whether the words end in an interpreter or a wrapper that has yet to be told what to run."""
    for index in range(len(words) - 1, max(len(words) - 16, -1), -1):
        word = words[index]
        name = program_name(word)
        if word in ("-m", *_ASKS_ABOUT_ITSELF) and (word != "-m" or index < len(words) - 1):
            return False
        if name in SHELLS or _INTERPRETER.fullmatch(name) or (index == 0 and name in WRAPPERS):
            return True
        # An option's value, as in `python -W ignore`.
        if not word.startswith("-") and not (index and re.fullmatch(r"-[WXoOIU]|-[euox]+o", words[index - 1])):
            return False
    return False


def _is_banned(words: tuple[str, ...]) -> bool:
    if _runs_code(words) or program_name(words[0]) in ("eval", "trap"):
        return True
    operands = [word for word in words[1:] if not word.startswith("-") or word in _ASKS_ABOUT_ITSELF]
    if " ".join((program_name(words[0]), *operands)) in _TOO_BROAD:
        return True
    return program_name(words[0]) in ("sudo", "doas", "env") and _is_banned_behind(words)


def _is_banned_behind(words: tuple[str, ...]) -> bool:
    inner = Script(words).commands[0].inner
    return not inner or _is_banned(inner[0].words)
