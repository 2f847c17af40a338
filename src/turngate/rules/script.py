"""Everything that a script or an argv can be seen to run, through wrappers and nested shells."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from itertools import zip_longest
from typing import NamedTuple

from turngate.rules.chains import read_chain
from turngate.rules.syntax import MAX_NESTING, MAX_SCRIPT_LENGTH, Budget, SimpleCommand, TooComplexError
from turngate.rules.words import ASSIGNMENT, UNKNOWN, as_typed, is_all_unknown, program_name
from turngate.rules.wrappers import SHELLS, WRAPPERS, Wrapped, may_launch, unwrap

_DECLARATIONS = frozenset(("export", "declare", "typeset", "local", "readonly"))
# These change what later words mean, or take names whose subscripts bash evaluates.
_CHANGE_THE_SHELL = _DECLARATIONS | {"alias", "enable", "hash", "let", "shopt", "mapfile", "readarray", "getopts"}
_SHELL_SETTINGS = re.compile(r"[-+][euvx]*o?|pipefail|errexit|nounset|xtrace")
_OF_INTEREST = _CHANGE_THE_SHELL | {"set", "read", "unset", "printf"}


class Command(NamedTuple):
    words: tuple[str, ...]
    """Never empty. See `words.UNKNOWN`."""
    writes: bool = False
    piped: bool = False
    in_shell: bool = True
    inner: "tuple[Command, ...]" = ()
    """What it runs in turn."""
    transparent: bool = False
    """It only runs `inner`, as `timeout` or `bash -c` does."""


class Script:
    """Raises TooComplexError past a limit."""

    def __init__(self, command: str | Sequence[str]) -> None:
        self.variables: list[str] = []
        """Every name that is assigned, anywhere."""
        self.understood = True
        """Nothing runs but `commands`, and their words mean what they say."""
        self.plain = True
        self.set_up: list[Command] = []
        """`export X=1` and `set -e`, which a rule can stop but which need none to allow them."""
        self.guesses: list[Command] = []
        """What would run if a launcher's arguments were read another way."""
        self._budget = Budget()
        self._inputs: list[str] = []
        self._reads_script = self._may_read_script = False
        self._is_flat = True
        """Output goes nowhere but down a pipe or through a command's own redirect."""
        if (len(command) if isinstance(command, str) else sum(map(len, command))) > MAX_SCRIPT_LENGTH:
            raise TooComplexError(f"it is longer than {MAX_SCRIPT_LENGTH} characters")
        if isinstance(command, str):
            commands = self._script(command, 0)
        else:
            commands = self._command(SimpleCommand(tuple(command), in_shell=False), 0)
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
        self.variables += syntax.variables
        self._inputs += syntax.inputs
        self.understood = self.understood and syntax.understood
        self.plain = self.plain and syntax.plain
        commands = []
        for simple in syntax.commands:
            commands += self._command(simple, depth)
        for nested in syntax.nested:
            self._is_flat = False
            commands += self._script(nested, depth + 1)
        return commands

    def _descend(self, depth: int, characters: int) -> None:
        if depth > MAX_NESTING:
            raise TooComplexError(f"it nests shells and wrappers more than {MAX_NESTING} deep")
        self._budget.spend(characters)

    def _command(self, simple: SimpleCommand, depth: int) -> list[Command]:
        words = simple.words
        if UNKNOWN in "".join(words):
            self.plain = False
            self.understood = self.understood and UNKNOWN not in words[0]
            # As in `$SUDO git push`, leading variables may be empty or name a wrapper.
            if start := next((index for index, word in enumerate(words) if not is_all_unknown(word)), 0):
                return [Command(*simple, tuple(self._command(SimpleCommand(words[start:]), depth)))]
        name = program_name(words[0]) if words else ""
        if not words or (name in _OF_INTEREST and simple.in_shell and self._only_sets_up(words)):
            # A redirect with no command still empties a file, as `: > file` does.
            return [Command((":",), writes=True)] if simple.writes else []
        return [self._launcher(name, simple, depth) if may_launch(name, words) else Command(*simple)]

    def _only_sets_up(self, words: tuple[str, ...]) -> bool:
        """Note what a builtin does to the shell. `export` and `set -e` are then no commands of their own."""
        name, arguments = words[0], words[1:]
        if name == "export" and arguments and all(found := [ASSIGNMENT.match(word) for word in arguments]):
            self.variables += [assignment[1] for assignment in found if assignment]
        elif name in ("read", "unset"):
            self.variables += [word for word in arguments if word != "-r"]
            return False
        elif name != "set" or not arguments or not all(map(_SHELL_SETTINGS.fullmatch, arguments)):
            assigns = name == "printf" and "".join(arguments[:1]).startswith(("-v", UNKNOWN, "-" + UNKNOWN))
            self.understood = self.understood and not (name in _CHANGE_THE_SHELL or name == "set" or assigns)
            return False
        self.plain = False
        self.set_up.append(Command(words))
        return True

    def _launcher(self, name: str, simple: SimpleCommand, depth: int) -> Command:
        inner, transparent = [], False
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
        self.variables += wrapped.variables
        self._reads_script = self._reads_script or wrapped.reads_script
        inner = []
        in_shell = simple.in_shell and simple.words[0] in ("builtin", "command")
        for words in wrapped.commands:
            self._descend(depth + 1, len(" ".join(words)))
            inner += self._command(SimpleCommand(words, piped=simple.piped, in_shell=in_shell), depth + 1)
        for text in wrapped.scripts:
            inner += self._script(text, depth + 1)
        return inner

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
            commands = [command for text in texts for command in self._script(text, depth)]
            fed += commands
            self.plain = False
        return fed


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
