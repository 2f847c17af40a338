"""`git worktree add -b` makes its branch before it can be blocked, and then fails on a retry. So it asks first."""

import os
from collections.abc import Iterator, Sequence

from turngate.policy.grants import is_shared_folder
from turngate.policy.paths import name_of
from turngate.rules.syntax import TooComplexError
from turngate.rules.words import UNKNOWN
from turngate.sandbox.git import is_git_folder, repository_around
from turngate.tools.folders import commands_in_folders

_TAKE_A_VALUE = ("-b", "-B", "--reason")


def paths_for_new_worktrees(command: str | Sequence[str], cwd: str, home: str) -> list[str]:
    """The git grant, the two pointers and the folder, for each worktree that comes with a new branch."""
    try:
        added = [(words[3:], at) for words, at in commands_in_folders(command, cwd) if _adds_with_branch(words)]
    except TooComplexError:
        return []
    return sorted({path for arguments, folder in added if folder for path in _paths(arguments, folder, home)})


def _adds_with_branch(words: tuple[str, ...]) -> bool:
    return words[:3] == ("git", "worktree", "add") and "-b" in words


def _paths(arguments: Sequence[str], folder: str, home: str) -> Iterator[str]:
    pairs = zip(("", *arguments), arguments, strict=False)
    named = next((word for before, word in pairs if before not in _TAKE_A_VALUE and not word.startswith("-")), UNKNOWN)
    repository = repository_around(folder)
    if UNKNOWN in named or repository is None or not is_git_folder(repository.common):
        return
    place = os.path.realpath(os.path.join(folder, os.path.expanduser(named)))
    if os.path.lexists(place) or is_shared_folder(place, home):
        return
    # Git numbers the name if another worktree has it.
    stem = record = f"{repository.common}/worktrees/{name_of(place)}"
    number = 0
    while os.path.lexists(record):
        record = f"{stem}{(number := number + 1)}"
    yield from (*repository.grant.values(), f"{record}/gitdir", f"{record}/commondir", place)
