"""What a command goes on to run, if its program is a shell, a wrapper or a tool that takes a command."""

import re
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from turngate.rules.readings import Reading, readings
from turngate.rules.usages import GENERAL, TOOLS, USAGES
from turngate.rules.words import COMPUTED, SIMPLE_WORD, UNKNOWN, program_name, unquote

SHELLS = frozenset(("bash", "sh", "dash", "zsh", "ksh", "ash", "mksh", "rbash", "fish", "csh", "tcsh"))
_FD_ACTIONS = ("-x", "-X", "--exec", "--exec-batch")
_SEARCH_ACTIONS = {"find": ("-exec", "-execdir", "-ok", "-okdir"), "fd": _FD_ACTIONS, "fdfind": _FD_ACTIONS}
WRAPPERS = frozenset(GENERAL) | SHELLS | {"eval", "trap", "alias", "source", "."}
"""Programs that are there to run whatever they are given."""
LAUNCHERS = WRAPPERS | {*_SEARCH_ACTIONS, *(name for name in TOOLS if " " not in name)}
"""Every program that may run a part of its arguments."""

_HARMLESS_SHELL_OPTION = re.compile(r"-[celuvx]*o?|pipefail|errexit|nounset|xtrace|--login|--noprofile|--norc|--")
# To dash, `10>` is an argument and a redirect, and `&>` ends a command. `sh` may be either, so it is read both ways.
_ONLY_IN_BASH = r"(?<![^\s;&|(`])[0-9]{2,}+(?=[<>])|&(?=>)"
_STANDARD_INPUT = re.compile(r"/dev/stdin|/dev/fd/\d+|/proc/self/fd/\d+|.*\0.*", re.DOTALL)
_USER_OPTION = re.compile(r"-[flmpP]*u|--u")
_SHELL_TEXT = re.compile(r"[\s;&|]")
_VERSION = re.compile(r"(?<=\w)(@|[=~<>]=)[^/]*$")
_PLACEHOLDER = re.compile(r"(?<!\$)\{\d*[./#%]*\}")


class Wrapped(NamedTuple):
    commands: tuple[tuple[str, ...], ...] = ()
    scripts: tuple[str, ...] = ()
    variables: tuple[str, ...] = ()
    transparent: bool = False
    """The wrapper does nothing that a rule would care about, so what it runs decides."""
    reads_script: bool = False
    """It runs what arrives on standard input."""
    is_guess: bool = False
    """See `readings`."""


def may_launch(name: str, words: tuple[str, ...]) -> bool:
    """A quick no for most commands, `git status` and its kind among them."""
    if name not in LAUNCHERS:
        return False
    if name not in TOOLS or TOOLS[name].rest != "unread":
        return True
    return len(words) > 1 and (words[1][:1] in ("-", UNKNOWN) or f"{name} {words[1]}" in TOOLS)


def unwrap(words: tuple[str, ...]) -> Iterator[Wrapped]:
    """What a command whose program is one of `LAUNCHERS` goes on to run."""
    name = program_name(words[0])
    if name not in USAGES:
        yield _by_own_syntax(name, words[1:])
        return
    if name == "runuser" and not any(map(_USER_OPTION.match, words)):
        name = "su"
    for part in _tmux_commands(words) if name == "tmux" else (words,):
        for reading in readings(name, part):
            yield _by_usage(name, part, reading)._replace(is_guess=reading.is_guess)


def _by_own_syntax(name: str, arguments: tuple[str, ...]) -> Wrapped:
    if name in SHELLS:
        return _shell(name, arguments)
    if name in _SEARCH_ACTIONS:
        return Wrapped(_search_actions(name, arguments))
    if name in ("source", "."):
        return Wrapped(reads_script=any(map(_STANDARD_INPUT.fullmatch, arguments[:1])))
    if name == "alias":
        return Wrapped(scripts=tuple(word.partition("=")[2] for word in arguments))
    arguments = arguments[arguments[:1] == ("--",) :]
    return Wrapped(scripts=(" ".join(arguments),) if name == "eval" else arguments[:1])


def _shell(name: str, arguments: tuple[str, ...]) -> Wrapped:
    index, letters = 0, ""
    while index < len(arguments) and arguments[index].startswith(("-", "+")):
        option = arguments[index]
        index += 1
        if option in ("--", "-"):
            break
        if option.startswith("--"):
            index += option in ("--rcfile", "--init-file")
        else:
            letters += option
            index += option.count("o") + option.count("O")
    operands = arguments[index:]
    if "c" not in letters:
        return Wrapped(reads_script="s" in letters or not operands or bool(_STANDARD_INPUT.fullmatch(operands[0])))
    # Other shells give other meanings to the same text, so only bare words are taken at face value there.
    same_grammar = name in ("bash", "sh", "dash") or all(re.fullmatch(r"[\w ./-]*", text) for text in operands[:1])
    if name != "bash" and operands and re.search(r"""\$['"]|&>|\+=|(?<!\$)\{\S""", operands[0]):
        same_grammar = False
    harmless = all(map(_HARMLESS_SHELL_OPTION.fullmatch, arguments[:index]))
    # `bash -c '"$@"' _ git push` runs its arguments.
    handed_on = (operands[1:], operands[2:]) if operands and re.search(r"\$\{?[@*0]", operands[0]) else ()
    scripts = operands[:1]
    if name != "bash" and scripts and (apart := re.sub(_ONLY_IN_BASH, r"\g<0> ", scripts[0])) != scripts[0]:
        scripts += (apart,)
    return Wrapped(tuple(filter(None, handed_on)), scripts, transparent=same_grammar and harmless)


def _search_actions(name: str, arguments: tuple[str, ...]) -> tuple[tuple[str, ...], ...]:
    actions: list[list[str]] = []
    inside = False
    for word in arguments:
        if not inside:
            inside = word in _SEARCH_ACTIONS[name]
            actions += [[]] if inside else []
        elif word == ";" or (word == "+" and actions[-1][-1:] == [COMPUTED]):
            inside = False
        else:
            actions[-1].append(word.replace("{}", COMPUTED))
    return tuple(tuple(action) for action in actions if action)


def _tmux_commands(words: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    start = 1
    for end, word in enumerate((*words, ";")):
        if word == ";":
            yield (words[0], *words[start:end])
            start = end + 1


def _by_usage(name: str, words: tuple[str, ...], reading: Reading) -> Wrapped:
    usage, rest, options = reading.usage, reading.rest, dict(reading.options)
    if not options.keys().isdisjoint(usage.idle.split()):
        return Wrapped()
    if name == "env" and (split := [value for it, value in reading.options if it in ("-S", "--split-string")]):
        return Wrapped((("env", *map(unquote, SIMPLE_WORD.findall(" ".join(split).replace("\\_", " "))), *rest),))
    if name in ("parallel", "sem"):
        return _parallel(rest, options)
    assigned = [*takewhile(lambda word: "=" in word or word == "!", rest)] if usage.assigns else []
    unset = [value for option, value in reading.options if name == "env" and option in ("-u", "--unset")]
    rest = rest[len(assigned) :]
    command, scripts = _command_and_scripts(name, rest, reading)
    scripts += _scripts_in_options(name, reading)
    transparent = (
        usage.harmless is not None
        and bool(command)
        and options.keys() <= set(usage.harmless.split())
        and UNKNOWN not in "".join(words[1 : len(words) - len(rest)])
        # Only the keyword takes assignments. The program of that name would run one.
        and not (name == "time" and assigned)
    )
    reads_script = usage.reads_script and not (command or scripts)
    return Wrapped((command,) if command else (), scripts, (*unset, *assigned), transparent, reads_script)


def _command_and_scripts(name: str, rest: tuple[str, ...], reading: Reading) -> tuple[tuple[str, ...], tuple[str, ...]]:
    usage, options = reading.usage, dict(reading.options)
    if usage.rest == "scripts":
        return (), rest
    # Neither is stopped by `--`: su hands what follows the user to a shell, and flock looks behind its file.
    if name == "su":
        return (), _shell("sh", rest[2 if rest[:1] == ("-",) else 1 :]).scripts
    if name == "flock" and rest and rest[0] in usage.scripts.split():
        return (), rest[1:2]
    if program := options.get(usage.program):
        rest = (program, *rest)
    if not rest or usage.rest in ("data", "unread"):
        return (), ()
    if usage.rest == "line" and not (name == "watch" and ("-x" in options or "--exec" in options)):
        return (), (" ".join(rest),)
    if name == "xargs":
        slot = options.get("-I") or options.get("--replace") or ("{}" if options.keys() & {"-i", "--replace"} else "")
        return tuple(word.replace(slot, COMPUTED) for word in rest) if slot else (*rest, COMPUTED), ()
    # Many tools hand a command to a shell if it comes as one word, as in `git submodule foreach 'make; ls'`.
    scripts = (" ".join(rest),) if name in TOOLS and _SHELL_TEXT.search(rest[0]) else ()
    return (_VERSION.sub("", rest[0]), *rest[1:]) if usage.versioned else rest, scripts


def _scripts_in_options(name: str, reading: Reading) -> tuple[str, ...]:
    # The program's own options, such as git's `-c`, count under its subcommands too.
    setting, holders = USAGES[name].setting, reading.usage.scripts.split()
    scripts = []
    for option, value in reading.options:
        if option in holders:
            scripts.append(value)
        elif setting and (start := re.match(setting, value)):
            scripts.append(value[start.end() :])
    return tuple(scripts)


def _parallel(rest: tuple[str, ...], options: dict[str, str]) -> Wrapped:
    """Its command is a template for a shell, and with none its inputs are the commands."""
    end = next((index for index, word in enumerate(rest) if word.startswith(":::")), len(rest))
    if not end:
        return Wrapped(scripts=tuple(word for word in rest if not word.startswith(":::")), reads_script=not rest)
    template = tuple(_PLACEHOLDER.sub(COMPUTED, word.replace(options.get("-I") or "{}", "{}")) for word in rest[:end])
    if template == rest[:end]:
        template += (COMPUTED,)
    if "-q" in options or "--quote" in options:
        return Wrapped((template,))
    return Wrapped(scripts=(" ".join(template).replace(COMPUTED, "${_}"),))
