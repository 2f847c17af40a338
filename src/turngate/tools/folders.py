"""Where a script does its work."""

import os
from collections.abc import Iterator, Sequence

from turngate.rules.script import Command, Script
from turngate.rules.words import UNKNOWN


def folders_entered(command: str | Sequence[str], cwd: str) -> list[str]:
    """The folder that it starts in and each that a `cd` leads to. Empty if one of them cannot be told."""
    folders = [cwd]
    if "cd" in (command if isinstance(command, str) else " ".join(command)):
        for words in every_command(Script(command).commands):
            if words[0] != "cd":
                continue
            if len(words) != 2 or UNKNOWN in words[1] or words[1].startswith("-"):
                return []
            folders.append(os.path.normpath(os.path.join(folders[-1], os.path.expanduser(words[1]))))
    return [os.path.realpath(folder) for folder in folders]


def every_command(commands: Sequence[Command]) -> Iterator[tuple[str, ...]]:
    for command in commands:
        yield command.words
        yield from every_command(command.inner)
