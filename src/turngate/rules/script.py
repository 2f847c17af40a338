"""Everything that a script or an argv can be seen to run, through wrappers and nested shells."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import zip_longest
from typing import NamedTuple

from turngate.rules.chains import read_chain
from turngate.rules.syntax import MAX_NESTING, MAX_SCRIPT_LENGTH, Budget, SimpleCommand, TooComplexError
from turngate.rules.variables import command_in, name_and_value, printf_may_assign
from turngate.rules.words import ASSIGNMENT, UNKNOWN, as_typed, is_all_unknown, program_name
from turngate.rules.wrappers import SHELLS, WRAPPERS, Wrapped, may_launch, unwrap

_DECLARATIONS = frozenset(("export", "declare", "typeset", "local", "readonly"))
# These change what later words mean, or take names whose subscripts bash evaluates.
_CHANGE_THE_SHELL = _DECLARATIONS | {"enable", "hash", "let", "shopt", "mapfile", "readarray", "getopts"}
_SHELL_SETTINGS = re.compile(r"[-+][euvx]*o?|pipefail|errexit|nounset|xtrace")
_SET_UP = {"export": ASSIGNMENT.match, "set": _SHELL_SETTINGS.fullmatch}
"""What each argument must be for the builtin to need no rule."""
_OF_INTEREST = _CHANGE_THE_SHELL | {"set", "read", "unset", "printf"}


class Command(NamedTuple):
    words: tuple[str, ...]
    """Never empty. See `words.UNKNOWN`."""
    writes: bool = False
    piped: bool = False
    in_shell: bool = True
    inner: tuple[Command, ...] = ()
    """What it runs in turn."""
    transparent: bool = False
    """It only runs `inner`, as `timeout` or `bash -c` does."""


class Script:
    """Raises TooComplexError past a limit."""

    def __init__(self, command: str | Sequence[str], env: Mapping[str, str] | None = None) -> None:
        self.variables: list[str] = []
        """Those of `env`, and every one that is assigned, anywhere."""
        self.understood = True
        """Nothing runs but `commands`, and their words mean what they say."""
        self.plain = True
        self.set_up: list[Command] = []
        """`export X=1` and `set -e`, which a rule can stop but which need none to allow them."""
        self.guesses: list[Command] = []
        """What would run if a launcher's arguments were read another way, or a variable is still as it was set."""
        self._budget = Budget()
        self._inputs: list[str] = []
        self._computed_programs: set[str] = set()
        self._reads_script = self._may_read_script = False
        self._is_flat = True
        """Output goes nowhere but down a pipe or through a command's own redirect."""
        if (len(command) if isinstance(command, str) else sum(map(len, command))) > MAX_SCRIPT_LENGTH:
            raise TooComplexError(f"it is longer than {MAX_SCRIPT_LENGTH} characters")
        if isinstance(command, str):
            commands = self._script(command, 0)
        else:
            commands = self._command(SimpleCommand(tuple(command), in_shell=False), 0)
        if env:
            commands += self._assign([f"{name}={value}" for name, value in env.items()], 0)
        if self._computed_programs:
            self._guess(partial(self._held_by_computed_programs, self.variables))
        if self._reads_script:
            commands += self._fed_to_a_shell(commands)
        elif self._may_read_script:
            self._guess(partial(self._fed_to_a_shell, commands))
        self.commands = tuple(commands)

    def _script(self, text: str, depth: int) -> list[Command]:
        self._descend(depth, len(text))
        if UNKNOWN in text:
            self.understood = False
            text = as_typed(text)
        if not (syntax := read_chain(text)):
            from turngate.rules.tree import read_syntax

            syntax, self._is_flat = read_syntax(text, self._budget), False
        self._inputs += syntax.inputs
        self.understood = self.understood and syntax.understood
        self.plain = self.plain and syntax.plain
        commands = []
        for simple in syntax.commands:
            commands += self._command(simple, depth)
        for nested in syntax.nested:
            self._is_flat = False
            commands += self._script(nested, depth + 1)
        return commands + self._assign(syntax.variables, depth) if syntax.variables else commands

    def _assign(self, variables: Sequence[str], depth: int) -> list[Command]:
        """Gives the commands that their values hold, as that of `EDITOR` does."""
        self.variables += variables
        return self._scripts(filter(None, map(command_in, variables)), depth + 1)

    def _scripts(self, texts: Iterable[str], depth: int) -> list[Command]:
        return [command for text in texts for command in self._script(text, depth)]

    def _held_by_computed_programs(self, variables: Sequence[str]) -> list[Command]:
        """As in `push="git push"; $push`."""
        names = set(re.findall(r"\$\{?(\w+)", " ".join(self._computed_programs)))
        return self._scripts((value for name, value in map(name_and_value, variables) if name in names), 1)

    def _descend(self, depth: int, characters: int) -> None:
        if depth > MAX_NESTING:
            raise TooComplexError(f"it nests shells and wrappers more than {MAX_NESTING} deep")
        self._budget.spend(characters)

    def _command(self, simple: SimpleCommand, depth: int) -> list[Command]:
        words = simple.words
        if UNKNOWN in "".join(words):
            self.plain = False
            if UNKNOWN in words[0]:
                self.understood = False
                self._computed_programs.add(words[0])
            # As in `$SUDO git push`, leading variables may be empty or name a wrapper.
            if start := next((index for index, word in enumerate(words) if not is_all_unknown(word)), 0):
                return [Command(*simple, tuple(self._command(SimpleCommand(words[start:]), depth)))]
        name = program_name(words[0]) if words else ""
        if not words:
            return _redirect_alone(simple)
        if name in _OF_INTEREST and simple.in_shell:
            return self._builtin(simple, depth)
        return [self._launcher(name, simple, depth) if may_launch(name, words) else Command(*simple)]

    def _builtin(self, simple: SimpleCommand, depth: int) -> list[Command]:
        """Note what it does to the shell. `export` and `set -e` are then no commands of their own."""
        name, arguments = simple.words[0], simple.words[1:]
        held = self._assign([*filter(ASSIGNMENT.match, arguments)], depth) if name in _DECLARATIONS else []
        if arguments and name in _SET_UP and all(map(_SET_UP[name], arguments)):
            self.plain = False
            self.set_up.append(Command(simple.words))
            return _redirect_alone(simple) + held
        if name in ("read", "unset"):
            self.variables += [word for word in arguments if word != "-r"]
        assigns = name == "printf" and printf_may_assign(arguments)
        self.understood = self.understood and not (name in _CHANGE_THE_SHELL or name == "set" or assigns)
        return [Command(*simple), *held]

    def _launcher(self, name: str, simple: SimpleCommand, depth: int) -> Command:
        inner, transparent = [], False
        self.understood = self.understood and name != "alias"  # It changes what later words mean.
        for wrapped in unwrap(simple.words):
            if wrapped.is_guess:
                self._budget.spend(len(simple.words))
                self._guess(partial(self._launched, simple, wrapped, depth))
            else:
                inner += self._launched(simple, wrapped, depth)
                transparent = wrapped.transparent
        # An outermost `bash -c` is only the way that a script is handed over.
        if inner and (name in WRAPPERS or name == "find") and not (depth == 0 and transparent and name in SHELLS):
            self.plain = False
        return Command(*simple, tuple(inner), transparent)

    def _launched(self, simple: SimpleCommand, wrapped: Wrapped, depth: int) -> list[Command]:
        self._reads_script = self._reads_script or wrapped.reads_script
        inner = []
        in_shell = simple.in_shell and simple.words[0] in ("builtin", "command")
        for words in wrapped.commands:
            self._descend(depth + 1, len(" ".join(words)))
            inner += self._command(SimpleCommand(words, piped=simple.piped, in_shell=in_shell), depth + 1)
        return inner + self._scripts(wrapped.scripts, depth + 1) + self._assign(wrapped.variables, depth)

    def _guess(self, read: Callable[[], list[Command]]) -> None:
        """What is found can raise a question, but says nothing about the script as it was read."""
        known = self.understood, self.plain, self.variables, self.set_up, self._reads_script
        self.variables, self.set_up, self._reads_script = [], [], False
        guessed = read()
        self.guesses += guessed
        self._may_read_script = self._may_read_script or self._reads_script
        self.understood, self.plain, self.variables, self.set_up, self._reads_script = known

    def _fed_to_a_shell(self, commands: Sequence[Command]) -> list[Command]:
        """When a shell reads its input, any text that the script spells out may be what reaches it."""
        fed: list[Command] = []
        depth = 0
        while self._reads_script or not depth:
            depth += 1
            texts, self._inputs, self._reads_script = self._inputs, [], False
            for command in _passing_output_on(commands) if self._is_flat and depth == 1 else every_command(commands):
                if program_name(command.words[0]) in ("echo", "printf"):
                    arguments = [word.replace("\\n", "\n") for word in command.words[1:]]
                    texts += [" ".join(arguments[arguments[:1] in (["-e"], ["-n"]) :]), *arguments[1:]]
            commands = self._scripts(texts, depth)
            fed += commands
            self.plain = False
        return fed


def _redirect_alone(simple: SimpleCommand) -> list[Command]:
    """A redirect with no command still empties a file, as `: > file` does."""
    return [Command((":",), writes=True)] if simple.writes else []


def _passing_output_on(commands: Sequence[Command]) -> list[Command]:
    """Not the `echo` of `ssh -T host && echo rm is next`, which only prints."""
    found = []
    for command, following in zip_longest(commands, commands[1:]):
        passes_on = command.writes or (following and following.piped)
        found += every_command([command]) if passes_on else _passing_output_on(command.inner)
    return found


def every_command(commands: Sequence[Command]) -> list[Command]:
    found = []
    for command in commands:
        found.append(command)
        if command.inner:
            found += every_command(command.inner)
    return found
