"""The listener's handlers for calls that give a file another name: links and renames."""

import errno
import os
import stat

from turngate.policy import operations
from turngate.policy.access import DENY, HIDDEN, PRIVATE
from turngate.policy.paths import parent
from turngate.sandbox.linux import mounts
from turngate.sandbox.linux.caller import NAMELESS
from turngate.sandbox.linux.delegate import Delegate, Opened
from turngate.sandbox.linux.entries import (
    RENAME_EXCHANGE,
    RENAME_NOREPLACE,
    check_could_rename,
    check_flags,
    check_spelling_of_rename,
    has_hard_links,
    new_entry,
)
from turngate.sandbox.linux.file_guard import GO_ON, PERFORM, REFUSED, FileGuard, is_tree
from turngate.sandbox.linux.intent import is_git
from turngate.sandbox.linux.kernel import AT_EMPTY_PATH, AT_FDCWD, AT_SYMLINK_FOLLOW
from turngate.sandbox.linux.shortcuts import GIT_OBJECTS, Shortcuts
from turngate.sandbox.linux.witness import Witness

_RENAME_WHITEOUT = 4


class MoveCalls:
    def __init__(
        self, witness: Witness, guard: FileGuard, delegate: Delegate, shortcuts: Shortcuts, stores: dict[str, str]
    ) -> None:
        """`stores` says where the host keeps what is written to each mount that is not its own folder."""
        self._stores = stores
        self._notes = witness.notes
        self._caller = witness.caller
        self._guard = guard
        self._delegate = delegate
        self._is_plain_move = shortcuts.is_plain_move
        witness.handlers |= {
            "linkat": self.link,
            "link": lambda old, new, *_: self.link(AT_FDCWD, old, AT_FDCWD, new, 0),
            "renameat2": self.rename,
            "renameat": lambda a, old, b, new, *_: self.rename(a, old, b, new, 0),
            "rename": lambda old, new, *_: self.rename(AT_FDCWD, old, AT_FDCWD, new, 0),
        }

    def link(self, old_folder: int, old: int, new_folder: int, new: int, flags: int, *_: int) -> int | None:
        caller, guard = self._caller, self._guard
        raw_old, raw_new = caller.string(old), caller.string(new)
        if not flags and self._is_plain_move(old_folder, raw_old, new_folder, raw_new, removes=False):
            return None
        check_flags(flags, AT_SYMLINK_FOLLOW | AT_EMPTY_PATH)
        if not (raw_old or flags & AT_EMPTY_PATH):
            raise OSError(errno.ENOENT, "the path is empty")
        source = caller.resolve(old_folder, raw_old, follow=bool(flags & AT_SYMLINK_FOLLOW))
        kind = stat.S_IFMT(os.lstat(source).st_mode) if source.startswith("/") else None
        target = new_entry(caller, new_folder, raw_new)
        if kind == stat.S_IFDIR:
            raise OSError(errno.EEXIST if os.path.lexists(target) else errno.EPERM, "a folder has no hard links")
        verdict = guard.judge(operations.CREATE, target, is_tree=kind == stat.S_IFLNK)
        if kind is None and guard.granted and os.stat(source.removeprefix(NAMELESS)).st_nlink:
            raise OSError(errno.EXDEV, "its other name may lie in a grant")
        if kind is None or verdict == REFUSED:
            return None  # The kernel links a file with no name only within the mount that it was opened on.
        # Writing through the new name would change the old one. Most programs copy instead.
        if not guard.table.can_write(source):
            self._notes.add(operations.MODIFY, source, unless_there=target)
            raise OSError(errno.EXDEV, "the policy does not let the source be written")
        if guard.edges.grant_around(source) != guard.edges.grant_around(target):
            raise OSError(errno.EXDEV, "the link would outlast the grant")
        if GIT_OBJECTS in raw_old and self._changes_identity(source, target) and is_git(caller.arguments()[0]):
            raise OSError(errno.EXDEV, "git would take the link for another file and stop, but can copy")
        return self._link_between_mounts(source, target, kind) if self._has_to_act(source, target, verdict) else None

    def _changes_identity(self, source: str, target: str) -> bool:
        """Whether a link gets another device or inode than its source had: it leaves an overlay, or is copied up."""
        if not (stored := self._stored(source, mounts.OVERLAY)):
            return False
        mount_of = self._guard.mounted.rule_for
        return mount_of(source) != mount_of(target) or not self._delegate.exists(stored[1])

    def _link_between_mounts(self, source: str, target: str, kind: int) -> int | None:
        old, new = self._on_the_host(source), self._on_the_host(target)
        if old and new:
            self._delegate.link(old, new)
        elif new and kind in (stat.S_IFREG, stat.S_IFLNK) and (stored := self._stored(source, mounts.OVERLAY)):
            self._delegate.link_from_overlay(source, *stored, new)
        else:
            return None
        return 0

    def rename(self, old_folder: int, old: int, new_folder: int, new: int, flags: int, *_: int) -> int | None:
        caller, guard = self._caller, self._guard
        raw_old, raw_new = caller.string(old), caller.string(new)
        if self._is_plain_move(old_folder, raw_old, new_folder, raw_new, removes=True):
            return None
        check_flags(flags, RENAME_EXCHANGE if flags & RENAME_EXCHANGE else RENAME_NOREPLACE | _RENAME_WHITEOUT)
        source, target = caller.entry(old_folder, raw_old), caller.entry(new_folder, raw_new)
        check_spelling_of_rename(raw_old, source, raw_new, target, flags)
        if all(guard.table.access(parent(end)) not in (PRIVATE, HIDDEN, DENY) for end in (source, target)):
            check_could_rename(source, target, flags)
        elif guard.table.can_read(parent(source)) and not os.path.lexists(source):
            return None
        tree = is_tree(source) or bool(flags & RENAME_EXCHANGE and is_tree(target))
        arriving = operations.CREATE if flags & RENAME_NOREPLACE else operations.REPLACE
        verdicts = (guard.judge(operations.REMOVE, source, is_tree=tree), guard.judge(arriving, target, is_tree=tree))
        if verdicts[0] == REFUSED:
            # The kernel would say "another file system", and `mv` would make a copy that is in the retry's way.
            raise OSError(errno.EROFS, "the policy refuses it")
        if verdicts[1] == REFUSED:
            return None
        if guard.is_shown_through(target):
            return self._replace_content(source, target, flags, verdicts[0])
        leaving = (source, target) if flags & RENAME_EXCHANGE else (source,)
        if guard.edges.are_crossed(source, target) and any(map(has_hard_links, leaving)):
            raise OSError(errno.EXDEV, "a link that stays behind would outlast the grant")
        moved, place = self._on_the_host(source), self._on_the_host(target)
        if not (self._has_to_act(source, target, *verdicts) and moved and place):
            return None
        if any(map(guard.may_carry_a_match, leaving)):
            raise OSError(errno.EXDEV, "programs copy instead")
        guard.unmount_if_granted(source)
        self._delegate.rename(moved, place, flags)
        return 0

    def _replace_content(self, source: str, target: str, flags: int, verdict: str) -> int:
        """After a rename on the host the mount would keep the old file, and the command would go on using that."""
        if flags or verdict != GO_ON or is_tree(source) or source in self._guard.mounted.rules:
            raise OSError(errno.EBUSY, "it is a mount point")
        with Opened(os.open("/", os.O_PATH)) as root:
            Delegate(root, self._caller).move_content(source, target)
        return 0

    def _has_to_act(self, source: str, target: str, *verdicts: str) -> bool:
        """The kernel joins no two mounts."""
        table, mounted = self._guard.table, self._guard.mounted
        if PERFORM not in verdicts and mounted.rule_for(source) == mounted.rule_for(target):
            return False
        # What a command can swap at will must not be moved in among a git folder's own files.
        strict = [not table.can_place_tree(end) for end in (source, target)]
        if any(strict) and not (all(strict) and all(map(table.is_in_git_grant, (source, target)))):
            raise OSError(errno.EXDEV, "programs copy instead")
        return True

    def _on_the_host(self, path: str) -> str | None:
        if self._guard.edges.is_the_hosts(path):
            return path
        return stored[1] if (stored := self._stored(path, mounts.OWN)) else None

    def _stored(self, path: str, kind: str) -> tuple[str, str] | None:
        """The store of the mount that a path lies in, if that is of this kind, and the path's place in the store."""
        mounted = self._guard.mounted
        mount = mounted.rule_for(path) or "/"
        if mounted.rules[mount] != kind or path == mount:
            return None
        return self._stores[mount], self._stores[mount] + path[len(mount) :]
