"""What the listener does about one path that a command wants to change."""

from __future__ import annotations

import errno
import os
import stat

from turngate.policy import operations
from turngate.policy.access import CACHE, DENY, HIDDEN, PRIVATE, READ, WRITABLE, WRITE, AccessTable
from turngate.policy.paths import is_within, lineage, name_of, parent
from turngate.sandbox.linux import mounts
from turngate.sandbox.linux.intent import Intent
from turngate.sandbox.linux.marks import Marks, inode
from turngate.sandbox.linux.witness import Witness

GO_ON = "go on"  # The mounts allow it.
PERFORM = "perform"  # The policy allows it, but only the listener can do it.
REFUSED = "refused"  # Going on is safe: the mounts refuse it, with the error that programs expect.

WRITABLE_MOUNTS = (mounts.WRITABLE, mounts.OWN, mounts.OVERLAY)
_REMOVALS = (operations.REMOVE, operations.REMOVE_FOLDER, operations.REPLACE)
_NAME_OPERATIONS = (
    *(operations.CREATE, operations.MAKE_FOLDER),
    *_REMOVALS,
)


class FileGuard:
    def __init__(
        self,
        witness: Witness,
        table: AccessTable,
        mounted: AccessTable,
        marks: Marks,
        granted: list[str],
        *,
        has_mounts: bool = True,
    ) -> None:
        self.table = table
        self.mounted = mounted
        self._notes = witness.notes
        self._intent = Intent(witness.caller)
        self.granted = granted
        self.has_mounts = has_mounts
        """Without them, nothing but Landlock stands behind the listener, and that does not cover attributes."""
        self._marks = marks
        self._guarded_names = {os.fsencode(name) for name in self._names_with_rules()}
        self._guarded_patterns = []
        if table.globs:
            import re

            lasts = (next(name for name in reversed((".", *names)) if name) for _, _, names in table.globs)
            self._guarded_patterns = [re.compile(last).match for last in lasts]

    def is_plain_name(self, folder: bytes, name: bytes) -> bool:
        """The usual case, in one system call: a name with no rule of its own, in a folder that can be written."""
        if name in self._guarded_names or not (self.has_mounts and os.access(folder, os.W_OK)):
            return False
        return not self._guarded_patterns or not any(match(os.fsdecode(name)) for match in self._guarded_patterns)

    def judge(self, operation: str, path: str, *, is_tree: bool = False) -> str:
        """Raises OSError for what the policy refuses and the mounts would let through."""
        if not path.startswith("/") or (is_within(path, "/proc") and not is_within(path, "/proc/sys")):
            return GO_ON
        mount = self.mounted.access(parent(path) if operation in _NAME_OPERATIONS else path)
        access = self.table.access(path)
        # A root stays where it is, unless it was granted or lies in another.
        is_root = path in self.table.rules and path not in self.granted and operation in _REMOVALS
        if is_root and access == WRITE and not self.table.can_write(parent(path)) and os.path.isdir(path):
            access = READ
        if access in WRITABLE and not (is_tree and not self.table.can_place_tree(path)):
            if access == WRITE and mount not in (*WRITABLE_MOUNTS, mounts.DEVICE):
                return PERFORM
            self._note_if_out_of_reach(operation, path, access)
            return GO_ON
        if operation in (operations.CREATE, operations.MAKE_FOLDER) and os.path.lexists(path):
            raise OSError(errno.EEXIST, "it exists")
        if access == READ and self._is_on_the_way_to_a_grant(operation, path, is_tree=is_tree):
            return PERFORM
        for noted in self._intent.refusals(operation, path):
            if noted[1] == path or not self.table.can_write(noted[1]):
                self._notes.add(*noted)
        if mount in WRITABLE_MOUNTS:
            os.stat(parent(path) + "/.")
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
        if not self._marks.has("fifo", inode(status)):
            self._notes.add(operations.FIFO, path)
            raise OSError(errno.EACCES, "a FIFO of the host")

    def may_carry_a_match(self, path: str) -> bool:
        """Whether moving this to another mount could take a file that a pattern denies out from under its mask."""
        if not (self.has_mounts and self.table.globs):
            return False
        # Where a command renames by itself, what is a file now can be a folder by the time that it is moved.
        in_reach = any(is_within(path, top) for top, _, _ in self.table.globs)
        return is_tree(path) or (in_reach and self.mounted.access(parent(path)) == mounts.WRITABLE)

    def mark_own_fifo(self, status: os.stat_result) -> None:
        self._marks.add("fifo", inode(status))

    def _note_if_out_of_reach(self, operation: str, path: str, access: str) -> None:
        """Two refusals in places that the policy calls writable."""
        folder = parent(path)
        if access == PRIVATE:
            # The host's /tmp may have the folder that the session's lacks.
            if mounts.is_bare_mount_point(folder) or mounts.is_bare_mount_point(path):
                # Only a folder that exists can be shown through, so a new one is asked for by its parent.
                self._notes.add(operations.CREATE if operation == operations.MAKE_FOLDER else operation, path)
                if operation == operations.ATTRIBUTES:
                    raise OSError(errno.EROFS, "it only stands where the host's was shown")
            elif operation != operations.MAKE_FOLDER and not os.path.isdir(folder) and not is_within(path, "/dev/fd"):
                self._notes.add(operation, path, unless_there=folder)
        elif os.geteuid() == 0:
            # Root has no capabilities here, so another user's files are closed to it.
            subject = path if operation not in _NAME_OPERATIONS and os.path.lexists(path) else folder
            if os.path.exists(subject) and os.stat(subject).st_uid and not os.access(subject, os.W_OK):
                self._notes.add(operation, path)

    def _is_on_the_way_to_a_grant(self, operation: str, path: str, *, is_tree: bool) -> bool:
        """Two new names that a granted path needs: the folders above it, and a draft to rename over it."""
        if operation == operations.MAKE_FOLDER:
            return path not in self.table.rules and any(is_within(grant, path) for grant in self.granted)
        if operation != operations.CREATE or is_tree or not operations.is_draft_name(name_of(path)):
            return False
        beside = (grant for grant in self.granted if parent(grant) == parent(path))
        if not (any(map(os.path.isfile, beside)) and self.table.can_place_tree(path)):
            return False
        self.table.rules[path] = WRITE
        return True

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
