"""All that a git command will write, for those that cannot find that out one refusal at a time.

Some make a branch first, and then fail on a retry because it is there. Others need more rounds than a call has.
"""

import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from turngate.policy.access import AccessTable
from turngate.policy.paths import is_within, name_of, parent
from turngate.rules.words import UNKNOWN, program_name
from turngate.sandbox.git import (
    Repository,
    is_git_folder,
    read_small_file,
    repository_around,
    repository_at,
    submodules,
)

_NEW_BRANCH = frozenset(("-b", "-B", "-c", "-C", "--create"))
_OPTIONS_WITH_VALUE = _NEW_BRANCH | {"--branch", "--depth", "--jobs", "-j", "--name", "--reason", "--reference"}
_POINTERS = ("gitdir", "commondir")
_MOST_NOTES = 32


class GitCommand(NamedTuple):
    folder: str
    name: str
    options: dict[str, str]
    operands: list[str]

    def place(self, operand: str) -> str:
        return os.path.realpath(os.path.join(self.folder, _expanded(operand)))

    @property
    def can_be_repeated(self) -> bool:
        """Whether it can run again on what it left behind when it was blocked."""
        if self.name == "worktree" and self.operands[:1] == ["add"]:
            return "-b" not in self.options
        return self.name in ("submodule", "push")


def read_git_command(words: Sequence[str], folder: str) -> GitCommand | None:
    """None for another program, and where the repository is computed or given by an option."""
    if program_name(words[0]) != "git":
        return None
    rest = iter(words[1:])
    for word in rest:
        if word == "-C":
            folder = os.path.join(folder, _expanded(next(rest, "")))
        elif word == "-c":
            next(rest, None)
        elif word.startswith(("--git-dir", "--work-tree")) or UNKNOWN in folder:
            return None
        elif not word.startswith("-"):
            return GitCommand(os.path.realpath(folder), word, *_options_and_operands(rest))
    return None


def _expanded(word: str) -> str:
    return word if UNKNOWN in word else os.path.expanduser(word)


def _options_and_operands(words: Iterator[str]) -> tuple[dict[str, str], list[str]]:
    options, operands = {}, []
    for word in words:
        if word.startswith("--"):
            name, equals, value = word.partition("=")
            options[name] = next(words, "") if name in _OPTIONS_WITH_VALUE and not equals else value
        elif word.startswith("-"):
            for after, letter in enumerate(word[1:], 2):
                if f"-{letter}" in _OPTIONS_WITH_VALUE:
                    options[f"-{letter}"] = word[after:] or next(words, "")
                    break
                options[f"-{letter}"] = ""
        else:
            operands.append(word)
    return options, operands


def paths_written_by(command: GitCommand) -> list[str]:
    """The git grant and what it leaves closed. Empty where the grant is enough, or the paths cannot be told."""
    find = _FINDERS.get(command.name)
    if not (find and (repository := repository_around(command.folder)) and is_git_folder(repository.common)):
        return []
    paths = list(find(command, repository))
    return [*repository.grant.values(), *paths] if paths else []


def paths_for_noted_commands(notes: Sequence[str], table: AccessTable) -> list[str]:
    """From the listener's `RUNNING_GIT` notes, whose words the shell has already expanded."""
    paths: list[str] = []
    for note in notes[:_MOST_NOTES]:
        program, current, started_in, *arguments = note.split("\0")
        if command := read_git_command((program, *arguments), started_in):
            # Git moves to the top of the work tree, and $PWD is out of date unless a shell started it.
            folder = command.folder if is_within(command.folder, current) else current
            written = paths_written_by(command._replace(folder=folder))
            # A submodule's files are guarded from the moment that they appear, unless they were granted.
            paths += (path for path in written if command.name == "submodule" or not table.can_write(path))
    return paths


def _for_branch(command: GitCommand, repository: Repository) -> Iterator[str]:
    options, operands = command.options.keys(), command.operands
    makes_one = len(operands) == 2 and options <= {"-f", "--force", "-q", "--quiet", "-t", "--track"}
    if options & {"-m", "-M", "--move"} or (makes_one and _tracks(command, operands[1], repository)):
        yield f"{repository.common}/config"


def _for_switch(command: GitCommand, repository: Repository) -> Iterator[str]:
    if len(command.operands) != 1:
        return
    options, start = command.options.keys(), command.operands[0]
    if options & {*_NEW_BRANCH, "-t", "--track"}:
        sets_upstream = _tracks(command, start, repository)
    else:
        sets_upstream = options <= {"-q", "--quiet", "-f", "--force"} and _is_only_remote(start, repository)
    if sets_upstream:
        yield f"{repository.common}/config"


def _for_push(command: GitCommand, repository: Repository) -> Iterator[str]:
    if command.options.keys() & {"-u", "--set-upstream"}:
        yield f"{repository.common}/config"


def _for_worktree(command: GitCommand, repository: Repository) -> Iterator[str]:
    action, named, start = (*command.operands, "", "", "")[:3]
    if not named or UNKNOWN in named:
        return
    place, records = command.place(named), f"{repository.common}/worktrees"
    if action == "add" and not os.path.lexists(f"{place}/.git"):
        # Git numbers the name if another worktree has it.
        stem = record = f"{records}/{name_of(place)}"
        number = 0
        while os.path.lexists(record):
            record = f"{stem}{(number := number + 1)}"
        yield from (place, *(f"{record}/{name}" for name in _POINTERS))
        if command.options.keys() & _NEW_BRANCH and _tracks(command, start, repository):
            yield f"{repository.common}/config"
    elif action == "remove" and (linked := repository_at(place)) and parent(linked.folder) == records:
        own = (f"{linked.folder}/{name}" for name in (*_POINTERS, "config.worktree"))
        yield from (place, f"{place}/.git", *filter(os.path.lexists, own))


def _for_submodule(command: GitCommand, repository: Repository) -> Iterator[str]:
    action, *named = command.operands or [""]
    if action == "add" and named:
        place = command.place(named[1] if len(named) > 1 else name_of(named[0].rstrip("/")).removesuffix(".git"))
        wanted = [(command.options.get("--name") or os.path.relpath(place, repository.work_tree), place)]
        yield f"{repository.work_tree}/.gitmodules"
    elif action == "update":
        tops = [command.place(operand) for operand in named] or [repository.work_tree]
        wanted = [
            (name, place)
            for name, place in submodules(repository, read_small_file)
            if any(is_within(place, top) for top in tops) and not os.path.lexists(f"{place}/.git")
        ]
    else:
        return
    if wanted and (action == "add" or "--init" in command.options):
        yield f"{repository.common}/config"
    for name, place in wanted:
        # The name comes from the work tree, and so from anyone.
        if not {"", ".", ".."}.intersection(name.split("/")):
            folder = f"{repository.folder}/modules/{name}"
            yield from (f"{folder}/config" if os.path.lexists(folder) else folder, f"{place}/.git")
            if "--recursive" in command.options:
                yield place


_FINDERS = {
    "branch": _for_branch,
    "checkout": _for_switch,
    "switch": _for_switch,
    "push": _for_push,
    "submodule": _for_submodule,
    "worktree": _for_worktree,
}


def _tracks(command: GitCommand, start: str, repository: Repository) -> bool:
    """Whether a new branch that starts there gets an upstream."""
    if "--no-track" in command.options:
        return False
    is_remote = start.startswith(tuple(f"{remote}/" for remote in _remotes(repository))) and not {"~", "^"} & {*start}
    return is_remote or bool(command.options.keys() & {"-t", "--track"})


def _is_only_remote(branch: str, repository: Repository) -> bool:
    """Switching to such a branch makes it."""
    if UNKNOWN in branch or branch == "HEAD" or not (remotes := _remotes(repository)):
        return False
    packed = read_small_file(f"{repository.common}/packed-refs")

    def exists(ref: str) -> bool:
        return os.path.isfile(f"{repository.common}/{ref}") or os.fsencode(f" {ref}\n") in packed

    return not exists(f"refs/heads/{branch}") and any(exists(f"refs/remotes/{name}/{branch}") for name in remotes)


def _remotes(repository: Repository) -> list[str]:
    return re.findall(r'^\[remote "(.+)"\]', os.fsdecode(read_small_file(f"{repository.common}/config")), re.MULTILINE)
