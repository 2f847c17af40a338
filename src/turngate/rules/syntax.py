"""What reading one script's text gives, before any wrapper or nested shell is looked through."""

from typing import NamedTuple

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
        """Every name that is assigned, anywhere."""
        self.inputs: list[str] = []
        """Here-documents and here-strings."""
        self.nested: list[str] = []
        """Scripts in backticks."""
        self.understood = True
        self.plain = True
