"""What a refused program was really after, where the refused call alone would give the wrong question."""

import os

from turngate.policy import drafts, operations
from turngate.policy.access import AccessTable
from turngate.policy.paths import child, is_within, name_of, parent
from turngate.sandbox.helper.meter import PARENT, status_of
from turngate.sandbox.linux.caller import Caller
from turngate.sandbox.linux.entries import is_replaceable
from turngate.sandbox.linux.kernel import AT_FDCWD

# These refresh the index if they can, and give the same answer if they cannot.
_GIT_READS = frozenset((b"status", b"diff", b"describe"))
_GIT_OPTIONS_WITH_VALUE = (b"-C", b"-c", b"--git-dir", b"--work-tree")
_DEEPEST_GIT_CHILD = 8
_MOST_BYTES_READ = 1 << 15


class Intent:
    def __init__(self, caller: Caller, table: AccessTable) -> None:
        self._caller = caller
        self._table = table

    def refusals(self, operation: str, path: str) -> list[tuple[str, str]]:
        """What to note for one refused call."""
        try:
            program, *words = self._caller.arguments()
            if is_git(program) and name_of(path) == "index.lock" and _is_reading(words):
                return []
            return [*self._with_operands(operation, path), *(self._git_commands() if is_git(program) else ())]
        except OSError, ValueError:  # It has gone, or hides its arguments.
            return [(operation, path)]

    def new_worktrees(self) -> list[tuple[str, str]]:
        """The note for the `git worktree add` that the caller is part of, if any."""
        return [note for note in self._git_commands() if "\0worktree\0add\0" in note[1]]

    def was_given(self, name: str) -> bool:
        """Whether an argument ends in this name, which the program then did not make up."""
        try:
            return os.fsencode(name) in (word.rpartition(b"/")[2] for word in self._caller.arguments()[1:])
        except OSError:
            return False

    def _with_operands(self, operation: str, path: str) -> list[tuple[str, str]]:
        if operation in (operations.REMOVE, operations.REMOVE_FOLDER):
            return [(operation, path), *((operations.REMOVE_TREE, tree) for tree in self._trees_around(path))]
        if operation == operations.MAKE_FOLDER:
            return [(operation, each) for each in (path, *self._named_below(path))]
        files = self._files_behind(path) if operation == operations.CREATE else ()
        # Where the file can be written and its draft cannot, as in a hidden folder, the draft is what was refused.
        return [(operations.REPLACE, file) for file in files if not self._table.can_write(file)] or [(operation, path)]

    def _files_behind(self, draft: str) -> list[str]:
        """The files that a new name is to be renamed over, if it is a draft."""
        folder, name = parent(draft), name_of(draft)
        if not drafts.is_made_up(name) or self.was_given(name):
            return []
        if drafts.fits_any_file(name):
            return [named for named in self._operands() if parent(named) == folder and is_replaceable(named)]
        files = [child(folder, namesake) for namesake in drafts.namesakes(name)]
        given = [file for file in files if self.was_given(name_of(file)) and not os.path.isdir(file)]
        return (given or [*filter(is_replaceable, files)])[:1]

    def _git_commands(self) -> list[tuple[str, str]]:
        """Git does its work in child processes, so the command that was typed is some way up."""
        notes, pid = [], self._caller.pid
        for _ in range(_DEEPEST_GIT_CHILD):
            if pid == os.getpid():  # The cell, above which nothing is the command's.
                break
            try:
                program, *words = _about(pid, "cmdline").removesuffix("\0").split("\0")
                if name_of(program) == "git":
                    current = os.readlink(f"/proc/{pid}/cwd")
                    started_in = f"\0{_about(pid, 'environ')}".partition("\0PWD=")[2].partition("\0")[0] or current
                    notes.append((operations.RUNNING_GIT, "\0".join(("git", current, started_in, *words))))
                pid = int(status_of(pid)[PARENT])
            except OSError, IndexError:  # It has just gone.
                break
        return notes

    def _named_below(self, folder: str) -> list[str]:
        """`mkdir -p` stops at the first folder that it cannot make, and has cut its own argument short there."""
        cut = os.fsencode(folder) + b"\0"
        mended = b"\0".join(self._caller.arguments()[1:]).replace(cut + b"/", b"\0/").replace(cut, cut[:-1] + b"/")
        words = (word.rpartition(b"=")[2] for word in mended.split(b"\0"))
        named = (os.path.normpath(os.fsdecode(word)) for word in words if word[:1] == b"/")
        return [path for path in named if is_within(parent(path), folder)]

    def _operands(self) -> list[str]:
        words = (word for word in self._caller.arguments()[1:] if word and word[:1] != b"-")
        return [self._caller.entry(AT_FDCWD, word) for word in words]

    def _trees_around(self, path: str) -> list[str]:
        """A recursive removal stops at the deepest names, and never gets to try the folder that it was given."""
        program = self._caller.arguments()[0].rpartition(b"/")[2]
        if program == b"rm":
            return [tree for tree in self._operands() if tree != path and is_within(path, tree)]
        if program == b"find":
            return []
        # A library holds each folder open on its way down.
        held = self._caller.open_paths()
        top = parent(path)
        while top in held and parent(top) in held and top != "/":
            top = parent(top)
        return [top] if top != parent(path) else []


def is_git(program: bytes) -> bool:
    return program.rpartition(b"/")[2].partition(b"-")[0] == b"git"


def _is_reading(git_words: list[bytes]) -> bool:
    while git_words and git_words[0].startswith(b"-"):
        git_words = git_words[2 if git_words[0] in _GIT_OPTIONS_WITH_VALUE else 1 :]
    return bool(git_words) and git_words[0] in _GIT_READS


def _about(pid: int, name: str) -> str:
    with open(f"/proc/{pid}/{name}", "rb") as file:
        return os.fsdecode(file.read(_MOST_BYTES_READ))
