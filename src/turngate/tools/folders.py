"""Where a script does its work."""

import os
from collections.abc import Iterator, Sequence

from turngate.rules.script import Command, Script
from turngate.rules.words import UNKNOWN


def commands_in_folders(command: str | Sequence[str], cwd: str) -> Iterator[tuple[tuple[str, ...], str | None]]:
    """Each command but `cd`, with the folder that it runs in, or None once that cannot be told."""
    folder: str | None = cwd
    for words in _every_command(Script(command).commands):
        if words[0] != "cd":
            yield words, folder and os.path.realpath(folder)
        elif folder and len(words) == 2 and UNKNOWN not in words[1] and not words[1].startswith("-"):
            folder = os.path.normpath(os.path.join(folder, os.path.expanduser(words[1])))
        else:
            folder = None


def _every_command(commands: Sequence[Command]) -> Iterator[tuple[str, ...]]:
    for command in commands:
        yield command.words
        yield from _every_command(command.inner)
