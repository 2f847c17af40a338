"""What reading one script's text gives, before any wrapper or nested shell is looked through."""

from typing import NamedTuple

from turngate.rules.words import ASSIGNMENT, RESERVED, UNKNOWN, expand, is_literal, unquote

MAX_SCRIPT_LENGTH = 256 * 1024
MAX_NESTING = 16
MAX_PIPES = 1000
MAX_WORK = 4 * MAX_SCRIPT_LENGTH
"""Characters read in all, counting again what wrappers and nested shells hand on."""


class TooComplexError(Exception):
    """The script is past a limit, so it was not read."""


class Budget:
    def __init__(self) -> None:
        self.left = MAX_WORK

    def spend(self, characters: int) -> None:
        self.left -= characters
        if self.left < 0:
            raise TooComplexError("it repeats or nests too much text")


class SimpleCommand(NamedTuple):
    words: tuple[str, ...]
    """Empty for a bare assignment or redirect. See `words.UNKNOWN`."""
    writes: bool = False
    """A redirect may change a file."""
    piped: bool = False
    """It reads another command's output."""
    in_shell: bool = True
    """A shell runs it, so its name may be a builtin's."""


class Syntax:
    __slots__ = ("commands", "inputs", "nested", "plain", "understood", "variables")

    def __init__(self) -> None:
        self.commands: list[SimpleCommand] = []
        self.variables: list[str] = []
        """Every one that is assigned, anywhere, in the form that `variables` takes."""
        self.inputs: list[str] = []
        """Here-documents and here-strings."""
        self.nested: list[str] = []
        """Substitutions that are yet to be read."""
        self.understood = True
        self.plain = True

    def add_command(self, typed: list[str], writes: bool, piped: bool) -> bool:
        """False if a reserved word shows that it is no simple command after all."""
        start = 0
        while start < len(typed) and ASSIGNMENT.match(typed[start]):
            self.add_assignment(typed[start])
            start += 1
        words = typed[start:]
        is_simple = not (words and words[0] in RESERVED)
        if typed[:1] == ["time"] and not RESERVED.isdisjoint(typed[1:3]):
            is_simple = False
        if "~" in (joined := "".join(words)) or not is_literal(joined):
            words = self._expanded(words)
        self.commands.append(SimpleCommand(tuple(words), writes, piped))
        return is_simple

    def add_assignment(self, typed: str) -> None:
        self.variables.append(_unquoted(typed))
        self.plain = False

    def _expanded(self, typed: list[str]) -> list[str]:
        words: list[str] = []
        for word in typed:
            if word[:1] == "~" or ("{" in word and not any(quote in word for quote in "'\"")):
                self.plain = False
            words += (word,) if UNKNOWN in word else expand(word)
        return words

    def add_redirect(self, operator: str, typed: str) -> bool:
        """Whether it may change a file."""
        self.plain = False
        target = _unquoted(typed)
        if operator == "<<<":
            self.inputs.append(target)
            return False
        if target.startswith(("/dev/tcp/", "/dev/udp/")):
            self.understood = False
        if operator == "<":
            # A computed name could be one of those, which bash opens as a socket.
            return UNKNOWN in target
        # Not /dev/stdout: after `1<file`, opening that empties the file.
        return not (target == "/dev/null" or (operator in (">&", "<&") and target.isascii() and target.isdigit()))


def _unquoted(typed: str) -> str:
    """A word with a substitution comes with its quotes already removed."""
    return typed if is_literal(typed) or UNKNOWN in typed else unquote(typed)
