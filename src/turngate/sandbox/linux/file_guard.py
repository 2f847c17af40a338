"""What the listener does about one path that a command wants to change."""

import errno
import os
import stat

from turngate.policy import drafts, operations
from turngate.policy.access import CACHE, DENY, HIDDEN, PRIVATE, READ, WRITABLE, WRITE, AccessTable
from turngate.policy.paths import is_within, name_of, parent
from turngate.sandbox.linux import kernel, mounts
from turngate.sandbox.linux.entries import is_replaceable
from turngate.sandbox.linux.grant_edges import GrantEdges
from turngate.sandbox.linux.intent import Intent
from turngate.sandbox.linux.marks import Marks, inode
from turngate.sandbox.linux.witness import Witness

GO_ON = "go on"  # The mounts allow it.
PERFORM = "perform"  # The policy allows it, but only the listener can do it.
REFUSED = "refused"  # Going on is safe: the mounts refuse it, with the error that programs expect.

WRITABLE_MOUNTS = (mounts.WRITABLE, *mounts.SESSIONS_OWN)
_REMOVALS = (operations.REMOVE, operations.REMOVE_FOLDER, operations.REPLACE)
_NAME_OPERATIONS = (operations.CREATE, operations.MAKE_FOLDER, *_REMOVALS)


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
        self.edges = GrantEdges(table, mounted, granted)
        self._notes = witness.notes
        self._check_still_waiting = witness.check_still_waiting
        self._intent = Intent(witness.caller, table)
        self.granted = granted
        self.has_mounts = has_mounts
        """Without them, nothing but Landlock stands behind the listener, and that does not cover attributes."""
        self._marks = marks
        self._is_root = os.geteuid() == 0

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
                if path.endswith(".lock") and "/refs/heads/" in path:
                    self._stop_a_branch_that_would_be_stranded(path)
                self._check_still_waiting()
                return PERFORM
            self._note_if_out_of_reach(operation, path, access)
            return GO_ON
        if operation in (operations.CREATE, operations.MAKE_FOLDER) and os.path.lexists(path):
            raise OSError(errno.EEXIST, "it exists")
        if access == READ and self._is_on_the_way_to_a_grant(operation, path):
            self._check_still_waiting()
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

    def is_shown_through(self, path: str) -> bool:
        """Whether it is one file of the host's, mounted in the session's /tmp or in a cache."""
        is_mounted = self.mounted.rules.get(path) == mounts.WRITABLE
        return is_mounted and self.mounted.access(parent(path)) in mounts.SESSIONS_OWN and os.path.isfile(path)

    def unmount_if_granted(self, path: str) -> None:
        """A mount point can be neither removed nor renamed. From here on the listener writes below it."""
        mounted = self.mounted.rules
        if (
            path in self.granted
            and mounted.get(path) == mounts.WRITABLE
            and self.table.can_place_tree(path)
            # The masks of a pattern's matches would go with it.
            and not (self.table.globs and os.listdir(path))
        ):
            kernel.call("umount2", path, kernel.MNT_DETACH)
            for inner in [inner for inner in mounted if is_within(inner, path)]:
                del mounted[inner]

    def mark_own_fifo(self, status: os.stat_result) -> None:
        self._marks.add("fifo", inode(status))

    def _stop_a_branch_that_would_be_stranded(self, path: str) -> None:
        """`git worktree add -b` is blocked after it has made its branch, and a retry then fails on that."""
        if not self.table.is_in_git_grant(path) or any(grant.endswith("/gitdir") for grant in self.granted):
            return
        if commands := self._intent.new_worktrees():
            for noted in ((operations.CREATE, path), *commands):
                self._notes.add(*noted)
            raise OSError(errno.EROFS, "the worktree's pointers are not granted")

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
        elif self._is_root:
            # Root has no capabilities here, so another user's files are closed to it.
            subject = path if operation not in _NAME_OPERATIONS and os.path.lexists(path) else folder
            if not os.access(subject, os.W_OK) and os.path.exists(subject) and os.stat(subject).st_uid:
                self._notes.add(operation, path)

    def _is_on_the_way_to_a_grant(self, operation: str, path: str) -> bool:
        """Two new names that a granted path needs: the folders above it, and a draft to rename over it."""
        if operation == operations.MAKE_FOLDER:
            return path not in self.table.rules and any(is_within(grant, path) for grant in self.granted)
        if operation != operations.CREATE or not any(_brings_draft(grant, path) for grant in self.granted):
            return False
        if self._intent.was_given(name_of(path)) or not self.table.can_place_tree(path):
            return False
        self.edges.add_draft(path)
        return True


def _brings_draft(grant: str, path: str) -> bool:
    if parent(grant) != parent(path):
        return False
    granted, name = name_of(grant), name_of(path)
    if not os.path.lexists(grant):
        return granted in drafts.namesakes(name) or drafts.are_alike(granted, name)
    return is_replaceable(grant) and (granted in drafts.namesakes(name) or drafts.fits_any_file(name))


def is_tree(path: str) -> bool:
    try:
        return stat.S_IFMT(os.lstat(path).st_mode) in (stat.S_IFDIR, stat.S_IFLNK)
    except OSError:
        return False
