"""Programs that run another command, and where in their arguments it is."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from turngate.rules.words import ASSIGNMENT, COMPUTED, SIMPLE_WORD, UNKNOWN, program_name, unquote

SHELLS = frozenset(("bash", "sh", "dash", "zsh", "ksh", "ash", "mksh", "rbash", "fish", "csh", "tcsh"))


class Wrapped(NamedTuple):
    commands: tuple[tuple[str, ...], ...] = ()
    scripts: tuple[str, ...] = ()
    variables: tuple[str, ...] = ()
    transparent: bool = False
    """The wrapper does nothing that a rule would care about, so what it runs decides."""
    reads_script: bool = False
    """It runs what arrives on standard input."""


class _Usage(NamedTuple):
    valued: str = ""
    """Options that take a value."""
    harmless: str | None = None
    """The options under which it is transparent; None if it never is."""
    operands: int = 0
    """Arguments between the options and the command."""
    assigns: bool = False


_SUDO = "-u -g -C -D -h -p -R -r -t -T -U --user --group --chdir --host --prompt --chroot --role --type --close-from"
_USAGES = {
    "builtin": _Usage(harmless=""),
    "busybox": _Usage(),
    "chroot": _Usage("--userspec --groups", operands=1),
    "chrt": _Usage("-T -P -D", operands=1),
    "command": _Usage(harmless="-p"),
    "doas": _Usage("-u -C -a"),
    "env": _Usage("-u -C -S -a --unset --chdir --split-string --argv0", "-u --unset", assigns=True),
    "exec": _Usage("-a", ""),
    "fakeroot": _Usage("-l -s -i -b"),
    "flock": _Usage("-w -E --timeout --wait --conflict-exit-code", operands=1),
    "ionice": _Usage("-c -n --class --classdata", "-c -n -t --class --classdata"),
    "ltrace": _Usage("-a -e -n -o -p -s -u"),
    "nice": _Usage("-n --adjustment", "-n --adjustment"),
    "nohup": _Usage(harmless=""),
    "nsenter": _Usage("-t -S -G --target"),
    "pkexec": _Usage("--user"),
    "prlimit": _Usage("-p -o --pid --output"),
    "runuser": _Usage("-u -g -G --user --group"),
    "setpriv": _Usage("--reuid --regid --ruid --rgid --euid --egid --groups --inh-caps --bounding-set --pdeathsig"),
    "setsid": _Usage(harmless="-w --wait"),
    "stdbuf": _Usage("-i -o -e --input --output --error", "-i -o -e --input --output --error"),
    "strace": _Usage("-a -b -e -E -I -o -O -p -P -s -S -u -X"),
    "sudo": _Usage(_SUDO, assigns=True),
    "taskset": _Usage(operands=1),
    "time": _Usage("-f -o --format --output", "-p", assigns=True),
    "timeout": _Usage(
        "-k -s --kill-after --signal", "-k -s -v --kill-after --signal --foreground --preserve-status", 1
    ),
    "unshare": _Usage("-R -w -S -G --root --wd --setuid --setgid"),
    "watch": _Usage("-n -q --interval --equexit"),
    "xargs": _Usage("-a -d -E -I -L -n -P -s --arg-file --delimiter --max-args --max-procs --max-chars"),
}
# Package managers' ways to run a command in a project's environment, with the options of each that take a value.
_RUNNERS = {
    "bundle exec": "",
    "conda run": "-n -p --name --prefix --cwd",
    "npm exec": "-w --package --workspace",
    "npx": "-p -w --package --workspace",
    "pdm run": "-p --project",
    "pipenv run": "",
    "pnpm exec": "",
    "poetry run": "",
    "uv run": "-p -w --python --with --extra --group --package --project --directory --env-file --with-requirements",
    "uvx": "-p -w --python --with --from",
    "yarn exec": "",
}
RUNNER_PROGRAMS = frozenset(runner.split()[0] for runner in _RUNNERS)
_TAKE_A_SCRIPT = frozenset(("su", "runuser", "script", "flock"))
WRAPPERS = frozenset(_USAGES) | SHELLS | _TAKE_A_SCRIPT | {"eval", "trap", "alias", "find", "source", "."}
_HARMLESS_SHELL_OPTION = re.compile(r"-[celuvx]*o?|pipefail|errexit|nounset|xtrace|--login|--noprofile|--norc|--")
_STANDARD_INPUT = re.compile(r"/dev/stdin|/dev/fd/\d+|/proc/self/fd/\d+|.*\0.*", re.DOTALL)


def unwrap(words: Sequence[str]) -> Wrapped:
    """What a command whose program is one of `WRAPPERS` goes on to run."""
    name, arguments = program_name(words[0]), tuple(words[1:])
    if name in SHELLS:
        return _shell(name, arguments)
    if name in ("source", "."):
        return Wrapped(reads_script=any(map(_STANDARD_INPUT.fullmatch, arguments[:1])))
    if name in ("eval", "trap"):
        arguments = arguments[arguments[:1] == ("--",) :]
        return Wrapped(scripts=(" ".join(arguments),) if name == "eval" else arguments[:1])
    if name == "alias":
        return Wrapped(scripts=tuple(word.partition("=")[2] for word in arguments))
    if name == "find":
        return Wrapped(commands=_find_actions(arguments))
    if name in _TAKE_A_SCRIPT and (scripts := _option_scripts(arguments)):
        return Wrapped(scripts=scripts, commands=_prefixed(name, arguments).commands if name in _USAGES else ())
    return _prefixed(name, arguments) if name in _USAGES else Wrapped()


def run_in_project(words: tuple[str, ...]) -> tuple[str, ...]:
    """The command that one of `RUNNER_PROGRAMS` is told to run, if any."""
    for length in (1, 2):
        if (valued := _RUNNERS.get(" ".join((program_name(words[0]), *words[1:length])))) is not None:
            return words[length + _leading_options(words[length:], valued.split())[1] :]
    return ()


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
    return Wrapped(tuple(filter(None, handed_on)), operands[:1], transparent=same_grammar and harmless)


def _find_actions(arguments: tuple[str, ...]) -> tuple[tuple[str, ...], ...]:
    actions: list[list[str]] = []
    inside = False
    for word in arguments:
        if not inside:
            inside = word in ("-exec", "-execdir", "-ok", "-okdir")
            actions += [[]] if inside else []
        elif word == ";" or (word == "+" and actions[-1][-1:] == [COMPUTED]):
            inside = False
        else:
            actions[-1].append(word.replace("{}", COMPUTED))
    return tuple(tuple(action) for action in actions if action)


def _option_scripts(arguments: tuple[str, ...]) -> tuple[str, ...]:
    after = [arguments[i + 1] for i, word in enumerate(arguments[:-1]) if re.fullmatch(r"-[a-z]*c|--command", word)]
    return (*after, *(word.removeprefix("--command=") for word in arguments if word.startswith("--command=")))


def _prefixed(name: str, arguments: tuple[str, ...]) -> Wrapped:
    usage = _USAGES[name]
    options, index = _leading_options(arguments, usage.valued.split())
    if name == "command" and ("-v" in options or "-V" in options):
        return Wrapped()
    index += usage.operands
    variables = [value for option, value in options.items() if name == "env" and option in ("-u", "--unset")]
    while usage.assigns and index < len(arguments) and ("=" in arguments[index] or arguments[index] == "!"):
        assignment = ASSIGNMENT.match(arguments[index])
        variables.append(assignment[1] if assignment else arguments[index])
        index += 1
    command = arguments[index:]
    if name == "env" and (split := options.get("-S") or options.get("--split-string")):
        return Wrapped((("env", *map(unquote, SIMPLE_WORD.findall(split.replace("\\_", " "))), *command),))
    if name == "watch" and not ("-x" in options or "--exec" in options):
        return Wrapped(scripts=(" ".join(command),))
    if name == "xargs" and command:
        slot = options.get("-I") or ("{}" if "-i" in options or "--replace" in options else None)
        command = tuple(word.replace(slot, COMPUTED) for word in command) if slot else (*command, COMPUTED)
    transparent = (
        usage.harmless is not None
        and set(options) <= set(usage.harmless.split())
        and UNKNOWN not in "".join(arguments[:index])
        # Only the keyword takes assignments. The program of that name would run one.
        and not (name == "time" and variables)
    )
    return Wrapped((command,) if command else (), (), tuple(variables), transparent and bool(command))


def _leading_options(arguments: tuple[str, ...], valued: list[str]) -> tuple[dict[str, str], int]:
    """Read options as getopt does, up to the first operand. A repeated option's values are joined by spaces."""
    options: dict[str, str] = {}
    index = 0
    while index < len(arguments) and arguments[index].startswith("-"):
        word = arguments[index]
        index += 1
        if word == "--":
            break
        if word.startswith("--"):
            given, equals, value = word.partition("=")
            option = next((known for known in valued if known.startswith(given)), given)
            has_value = bool(equals)
        else:
            at = next((at for at in range(1, len(word)) if "-" + word[at] in valued), len(word) - 1)
            options.update({"-" + letter: "" for letter in word[1:at]})
            option, value = "-" + word[at], word[at + 1 :]
            has_value = bool(value)
        if option in valued and not has_value:
            value = "".join(arguments[index : index + 1])
            index += 1
        options[option] = f"{options[option]} {value}" if options.get(option) else value
    return options, index
