"""What the listener does about one path that a command wants to change."""

from __future__ import annotations

import errno
import os
import stat

from turngate.policy import operations
from turngate.policy.access import CACHE, DENY, HIDDEN, PRIVATE, READ, WRITABLE, WRITE, AccessTable
from turngate.policy.paths import is_within, lineage, name_of, parent
from turngate.sandbox.linux import mounts
from turngate.sandbox.linux.kernel import AT_FDCWD
from turngate.sandbox.linux.witness import Witness

GO_ON = "go on"  # The mounts allow it.
PERFORM = "perform"  # The policy allows it, but only the listener can do it.
REFUSED = "refused"  # Going on is safe: the mounts refuse it, with the error that programs expect.

WRITABLE_MOUNTS = (mounts.WRITABLE, mounts.OWN, mounts.OVERLAY)
_NAME_OPERATIONS = (
    *(operations.CREATE, operations.MAKE_FOLDER),
    *(operations.REMOVE, operations.REMOVE_FOLDER, operations.REPLACE),
)
# These refresh the index if they can, and give the same answer if they cannot.
_GIT_READS = frozenset((b"status", b"diff", b"describe"))
_GIT_OPTIONS_WITH_VALUE = (b"-C", b"-c", b"--git-dir", b"--work-tree")


class FileGuard:
    def __init__(self, witness: Witness, table: AccessTable, mounted: AccessTable, fifo_marks: int) -> None:
        self.table = table
        self.mounted = mounted
        self._notes = witness.notes
        self._caller = witness.caller
        self._fifo_marks = fifo_marks
        self._guarded_names = {os.fsencode(name) for name in self._names_with_rules()}
        self._trees_being_removed: tuple[int, list[str]] = (0, [])
        self._guarded_patterns = []
        if table.globs:
            import re

            lasts = (next(name for name in reversed((".", *names)) if name) for _, _, names in table.globs)
            self._guarded_patterns = [re.compile(last).match for last in lasts]

    def is_plain_name(self, folder: bytes, name: bytes) -> bool:
        """The usual case, in one system call: a name with no rule of its own, in a folder that can be written."""
        if name in self._guarded_names or not os.access(folder, os.W_OK):
            return False
        return not self._guarded_patterns or not any(match(os.fsdecode(name)) for match in self._guarded_patterns)

    def judge(self, operation: str, path: str, *, is_tree: bool = False) -> str:
        """Raises OSError for what the policy refuses and the mounts would let through."""
        if not path.startswith("/") or (is_within(path, "/proc") and not is_within(path, "/proc/sys")):
            return GO_ON
        mount = self.mounted.access(parent(path) if operation in _NAME_OPERATIONS else path)
        access = self.table.access(path)
        if access in WRITABLE and not (is_tree and not self.table.can_place_tree(path)):
            if access == WRITE and mount not in (*WRITABLE_MOUNTS, mounts.DEVICE):
                return PERFORM
            self._note_if_out_of_reach(operation, path, access)
            return GO_ON
        if operation in (operations.CREATE, operations.MAKE_FOLDER) and os.path.lexists(path):
            raise OSError(errno.EEXIST, "it exists")
        is_draft = operation == operations.CREATE and not is_tree and operations.is_draft_name(name_of(path))
        if is_draft and access == READ and self._allow_draft(path):
            return PERFORM
        if not (name_of(path) == "index.lock" and self._is_git_reading()):
            self._notes.add(operation, path)
        if operation in (operations.REMOVE, operations.REMOVE_FOLDER):
            self._note_tree_removal(path)
        if mount in WRITABLE_MOUNTS and os.path.isdir(parent(path)):
            absent = operation in (operations.REMOVE, operations.REMOVE_FOLDER) and not os.path.lexists(path)
            raise OSError(errno.ENOENT if absent else errno.EROFS, "the policy refuses it")
        return REFUSED

    def judge_read(self, path: str) -> None:
        if path.startswith("/") and self.table.access(path) in (HIDDEN, DENY):
            self._notes.add(operations.READ, path)

    def judge_fifo(self, path: str, status: os.stat_result) -> None:
        """Landlock closes the host's FIFOs outside the writable folders, and this those inside."""
        if (
            not path.startswith("/")
            or self.table.access(path) in (PRIVATE, CACHE)
            or self.table.rules.get(path) == WRITE
        ):
            return
        if not os.access(_fifo_mark(status), os.F_OK, dir_fd=self._fifo_marks):
            self._notes.add(operations.FIFO, path)
            raise OSError(errno.EACCES, "a FIFO of the host")

    def mark_own_fifo(self, status: os.stat_result) -> None:
        os.close(os.open(_fifo_mark(status), os.O_RDONLY | os.O_CREAT, 0o400, dir_fd=self._fifo_marks))

    def _note_if_out_of_reach(self, operation: str, path: str, access: str) -> None:
        """Two refusals in places that the policy calls writable."""
        folder = parent(path)
        if access == PRIVATE:
            # The host's /tmp may have the folder that the session's lacks.
            if operation != operations.MAKE_FOLDER and not os.path.isdir(folder) and not is_within(path, "/dev/fd"):
                self._notes.add(operation, path, unless_there=folder)
        elif os.geteuid() == 0:
            # Root has no capabilities here, so another user's files are closed to it.
            subject = path if operation not in _NAME_OPERATIONS and os.path.lexists(path) else folder
            if os.path.exists(subject) and os.stat(subject).st_uid and not os.access(subject, os.W_OK):
                self._notes.add(operation, path)

    def _allow_draft(self, path: str) -> bool:
        """`sed -i` writes a file with a random name, then renames it over the one that it was given."""
        beside = [rule for rule, access in self.table.rules.items() if access == WRITE and parent(rule) == parent(path)]
        if any(map(os.path.isfile, beside)) and self.table.can_place_tree(path):
            self.table.rules[path] = WRITE
            return True
        for word in filter(None, self._caller.arguments()[1:]):
            named = self._caller.resolve(AT_FDCWD, word, follow=False) if len(word) < 4096 else ""
            if parent(named) == parent(path) and os.path.isfile(named):
                self._notes.add(operations.REPLACE, named)
        return False

    def _note_tree_removal(self, path: str) -> None:
        caller = self._caller
        if self._trees_being_removed[0] != caller.pid:
            program, *words = caller.arguments()
            operands = [word for word in words if word and word[:1] != b"-"] if program.split(b"/")[-1] == b"rm" else []
            self._trees_being_removed = (
                caller.pid,
                [caller.resolve(AT_FDCWD, word, follow=False) for word in operands],
            )
        for tree in self._trees_being_removed[1]:
            if tree != path and is_within(path, tree) and not self.table.can_write(tree):
                self._notes.add(operations.REMOVE_TREE, tree)

    def _is_git_reading(self) -> bool:
        program, *words = self._caller.arguments()
        while words and words[0].startswith(b"-"):
            del words[: 2 if words[0] in _GIT_OPTIONS_WITH_VALUE else 1]
        return program.rpartition(b"/")[2] == b"git" and bool(words) and words[0] in _GIT_READS

    def _names_with_rules(self) -> set[str]:
        """Every name on the way from a writable mount to a path that is not simply writable."""
        names = {"", ".", ".."}
        for rule in self.table.rules:
            for path in lineage(rule)[:-1]:
                if self.mounted.access(parent(path)) in WRITABLE_MOUNTS:
                    names.add(name_of(path))
        return names


def is_tree(path: str) -> bool:
    try:
        return stat.S_IFMT(os.lstat(path).st_mode) in (stat.S_IFDIR, stat.S_IFLNK)
    except OSError:
        return False


def _fifo_mark(status: os.stat_result) -> str:
    return f"{status.st_dev}-{status.st_ino}"
