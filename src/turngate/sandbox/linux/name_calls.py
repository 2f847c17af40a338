"""The listener's handlers for calls that open, create, remove or move a name."""

from __future__ import annotations

import errno
import os
import stat
from _struct import unpack

from turngate.policy import operations
from turngate.policy.access import DENY, GIT, HIDDEN, PRIVATE, WRITE
from turngate.policy.paths import is_within, parent
from turngate.sandbox.linux import kernel, mounts
from turngate.sandbox.linux.delegate import Delegate, Opened
from turngate.sandbox.linux.entries import (
    RENAME_EXCHANGE,
    RENAME_NOREPLACE,
    check_could_rename,
    check_spelling_of_rename,
    ends_in_dots,
    entry_to_remove,
    has_entries,
    new_entry,
    status_of,
)
from turngate.sandbox.linux.file_guard import GO_ON, PERFORM, REFUSED, FileGuard, is_tree
from turngate.sandbox.linux.kernel import AT_EMPTY_PATH, AT_FDCWD, AT_REMOVEDIR, AT_SYMLINK_FOLLOW, mount_of
from turngate.sandbox.linux.seccomp import WRITE_FLAGS
from turngate.sandbox.linux.witness import Witness

_CREATE_NEW = os.O_CREAT | os.O_EXCL
_RENAME_WHITEOUT = 4
_RESOLVE_IN_ROOT = 0x10


class NameCalls:
    def __init__(self, witness: Witness, guard: FileGuard, delegate: Delegate, *, sees_reads: bool) -> None:
        self._witness = witness
        self._caller = witness.caller
        self._guard = guard
        self._delegate = delegate
        self._sees_reads = sees_reads
        witness.handlers |= {
            "openat": self.open,
            "open": lambda path, flags, mode, *_: self.open(AT_FDCWD, path, flags, mode),
            "creat": lambda path, mode, *_: self.open(AT_FDCWD, path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, mode),
            "openat2": self.open_with_options,
            "mkdirat": self.make_folder,
            "mkdir": lambda path, mode, *_: self.make_folder(AT_FDCWD, path, mode),
            "mknodat": self.make_node,
            "mknod": lambda path, mode, *_: self.make_node(AT_FDCWD, path, mode),
            "symlinkat": self.make_symlink,
            "symlink": lambda target, path, *_: self.make_symlink(target, AT_FDCWD, path),
            "linkat": self.link,
            "link": lambda old, new, *_: self.link(AT_FDCWD, old, AT_FDCWD, new, 0),
            "renameat2": self.rename,
            "renameat": lambda a, old, b, new, *_: self.rename(a, old, b, new, 0),
            "rename": lambda old, new, *_: self.rename(AT_FDCWD, old, AT_FDCWD, new, 0),
            "unlinkat": self.remove,
            "unlink": lambda path, *_: self.remove(AT_FDCWD, path, 0),
            "rmdir": lambda path, *_: self.remove(AT_FDCWD, path, AT_REMOVEDIR),
        }

    def open(self, folder: int, address: int, flags: int, mode: int, *_: int) -> int | None:
        raw = self._caller.string(address)
        if flags & _CREATE_NEW == _CREATE_NEW and self._is_plain(folder, raw):
            return None
        if flags & os.O_PATH or not raw:
            return None
        if not flags & WRITE_FLAGS:
            return self.open_to_read(folder, raw, flags) if self._sees_reads else None
        if flags & os.O_CREAT and raw.endswith(b"/"):
            raise OSError(errno.EISDIR, "a file's name cannot end in a slash")
        if flags & _CREATE_NEW == _CREATE_NEW:
            return self._open_to_write(operations.CREATE, new_entry(self._caller, folder, raw), flags, mode)
        if raw == b"/dev/null" or flags & os.O_DIRECTORY or self._is_plain_file(folder, raw):
            return None
        return self._open_by_kind(folder, raw, flags, mode)

    def _open_by_kind(self, folder: int, raw: bytes, flags: int, mode: int) -> int | None:
        path = self._caller.resolve(folder, raw, follow=not flags & os.O_NOFOLLOW)
        if not path.startswith("/"):
            return self._open_nameless(path, flags)
        if status := status_of(path):
            if stat.S_ISDIR(status.st_mode):
                raise OSError(errno.EISDIR, "it is a folder")
            if stat.S_IFMT(status.st_mode) in (stat.S_IFIFO, stat.S_IFCHR, stat.S_IFBLK):
                return self.open_special(path, status, flags)
            if not flags & (WRITE_FLAGS & ~os.O_CREAT):  # O_CREAT alone changes nothing that exists.
                return self.open_to_read(folder, raw, flags)
        elif ends_in_dots(raw):
            os.stat(path)
        return self._open_to_write(_kind_of_open(flags), path, flags, mode)

    def _open_nameless(self, path: str, flags: int) -> int | None:
        """Landlock lets a pipe be opened again by way of /proc, but not a deleted file that the listener made."""
        try:
            own = self._caller.open_nameless(path)
        except OSError:
            return None
        with Opened(own):
            link = f"/proc/self/fd/{own}"
            if not (os.path.isfile(link) and self._guard.table.access(os.readlink(link)) == WRITE):
                return None
            return self._hand_over(os.open(link, flags & (os.O_ACCMODE | os.O_APPEND | os.O_TRUNC)), flags)

    def open_to_read(self, folder: int, raw: bytes, flags: int) -> int | None:
        if not os.access(self._caller.whole(folder, raw), os.R_OK):
            self._guard.judge_read(self._caller.resolve(folder, raw, follow=True))
        return None

    def open_special(self, path: str, status: os.stat_result, flags: int) -> int | None:
        """A FIFO or a device, which Landlock opens or keeps closed."""
        if stat.S_ISFIFO(status.st_mode):
            self._guard.judge_fifo(path, status)
        elif flags & WRITE_FLAGS:
            self._guard.judge(operations.MODIFY, path)
        else:
            self._guard.judge_read(path)
        return None

    def _open_to_write(self, operation: str, path: str, flags: int, mode: int) -> int | None:
        if self._guard.judge(operation, path) != PERFORM:
            return None
        return self._hand_over(self._delegate.open(path, flags, mode), flags)

    def _hand_over(self, opened: int, flags: int) -> int:
        return self._witness.answer_with_descriptor(opened, close_on_exec=bool(flags & os.O_CLOEXEC))

    def open_with_options(self, folder: int, address: int, how: int, *_: int) -> int | None:
        flags, mode, resolve = unpack("QQQ", self._caller.memory(how, 24))
        if resolve & _RESOLVE_IN_ROOT and flags & os.O_CREAT:
            raise OSError(errno.ENOSYS, "callers do without this, as they must on older kernels")
        return self.open(folder, address, flags, mode)

    def make_folder(self, folder: int, address: int, mode: int, *_: int) -> int | None:
        if path := self._path_to_perform(operations.MAKE_FOLDER, folder, address):
            self._delegate.make_folder(path, mode)
            return 0
        return None

    def make_node(self, folder: int, address: int, mode: int, *_: int) -> int | None:
        path = new_entry(self._caller, folder, self._caller.string(address))
        verdict = self._guard.judge(operations.CREATE, path)
        if verdict == PERFORM or (verdict == GO_ON and stat.S_ISFIFO(mode) and self._guard.table.access(path) == WRITE):
            self._guard.mark_own_fifo(self._delegate.make_node(path, mode))
            return 0
        return None

    def make_symlink(self, target: int, folder: int, address: int, *_: int) -> int | None:
        if path := self._path_to_perform(operations.CREATE, folder, address, is_tree=True):
            self._delegate.make_symlink(path, self._caller.string(target))
            return 0
        return None

    def remove(self, folder: int, address: int, flags: int, *_: int) -> int | None:
        raw = self._caller.string(address)
        if not raw or self._is_plain(folder, raw):
            return None
        _check_flags(flags, AT_REMOVEDIR)
        is_folder = bool(flags & AT_REMOVEDIR)
        path = entry_to_remove(self._caller, folder, raw, as_folder=is_folder)
        verdict = self._guard.judge(operations.REMOVE_FOLDER if is_folder else operations.REMOVE, path)
        if is_folder and verdict != GO_ON and has_entries(path):
            raise OSError(errno.ENOTEMPTY, "programs then empty it, and are refused by name")
        if verdict != PERFORM:
            return None
        self._unmount_if_granted(path)
        self._delegate.remove(path, is_folder=is_folder)
        return 0

    def link(self, old_folder: int, old: int, new_folder: int, new: int, flags: int, *_: int) -> int | None:
        caller, guard = self._caller, self._guard
        _check_flags(flags, AT_SYMLINK_FOLLOW | AT_EMPTY_PATH)
        raw = caller.string(old)
        if not flags and self._are_plain_on_one_mount(old_folder, raw, new_folder, caller.string(new)):
            return None
        if not (raw or flags & AT_EMPTY_PATH):
            raise OSError(errno.ENOENT, "the path is empty")
        source = caller.resolve(old_folder, raw, follow=bool(flags & AT_SYMLINK_FOLLOW))
        is_folder = source.startswith("/") and stat.S_ISDIR(os.lstat(source).st_mode)
        target = new_entry(caller, new_folder, caller.string(new))
        if is_folder:
            raise OSError(errno.EEXIST if os.path.lexists(target) else errno.EPERM, "a folder has no hard links")
        verdict = guard.judge(operations.CREATE, target, is_tree=is_tree(source))
        if not source.startswith("/"):
            return None  # The kernel links it only within the mount that it was opened on.
        if verdict != REFUSED and not guard.table.can_write(source):
            # Writing through the new name would change the old one. Most programs copy instead.
            self._witness.notes.add(operations.MODIFY, source, unless_there=target)
            raise OSError(errno.EXDEV, "the policy does not let the source be written")
        if verdict == REFUSED or not (ends := self._on_the_host(source, target, verdict)):
            return None
        self._delegate.link(*ends)
        return 0

    def rename(self, old_folder: int, old: int, new_folder: int, new: int, flags: int, *_: int) -> int | None:
        caller, guard = self._caller, self._guard
        raw_old, raw_new = caller.string(old), caller.string(new)
        if self._are_plain_on_one_mount(old_folder, raw_old, new_folder, raw_new):
            return None
        _check_flags(flags, RENAME_EXCHANGE if flags & RENAME_EXCHANGE else RENAME_NOREPLACE | _RENAME_WHITEOUT)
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
        leaving = (source, target) if flags & RENAME_EXCHANGE else (source,)
        if REFUSED in verdicts or not (ends := self._on_the_host(source, target, *verdicts, leaving=leaving)):
            return None
        self._unmount_if_granted(source)
        self._delegate.rename(*ends, flags)
        return 0

    def _unmount_if_granted(self, path: str) -> None:
        """A mount point can be neither removed nor renamed. From here on the listener writes below it."""
        mounted = self._guard.mounted.rules
        if (
            path in self._guard.granted
            and mounted.get(path) == mounts.WRITABLE
            and self._guard.table.can_place_tree(path)
            # The masks of a pattern's matches would go with it.
            and not (self._guard.table.globs and os.listdir(path))
        ):
            kernel.call("umount2", path, kernel.MNT_DETACH)
            for inner in [inner for inner in mounted if is_within(inner, path)]:
                del mounted[inner]

    def _on_the_host(
        self, source: str, target: str, *verdicts: str, leaving: tuple[str, ...] = ()
    ) -> tuple[str, str] | None:
        """Both ends as the listener reaches them, if it has to act. The kernel joins no two mounts."""
        table, mounted = self._guard.table, self._guard.mounted
        if PERFORM not in verdicts and mounted.rule_for(source) == mounted.rule_for(target):
            return None
        # What a command can swap at will must not be moved in among a git folder's own files.
        strict = [not table.can_place_tree(end) for end in (source, target)]
        in_git = [table.rules.get(table.rule_for(end) or "") == GIT for end in (source, target)]
        if (any(strict) and not (all(strict) and all(in_git))) or any(map(self._guard.may_carry_a_match, leaving)):
            raise OSError(errno.EXDEV, "programs copy instead")
        old, new = (self._host_path(end) for end in (source, target))
        return (old, new) if old and new else None

    def _host_path(self, path: str) -> str | None:
        access = self._guard.table.access(path)
        return path if access == WRITE else self._delegate.in_own_tmp(path) if access == PRIVATE else None

    def _path_to_perform(self, operation: str, folder: int, address: int, *, is_tree: bool = False) -> str | None:
        raw = self._caller.string(address)
        if not raw or self._is_plain(folder, raw):
            return None
        path = new_entry(self._caller, folder, raw, is_folder=operation == operations.MAKE_FOLDER)
        return path if self._guard.judge(operation, path, is_tree=is_tree) == PERFORM else None

    def _is_plain(self, folder: int, raw: bytes) -> bool:
        head, slash, name = raw.rpartition(b"/")
        return self._guard.is_plain_name(head + slash if raw[:1] == b"/" else self._caller.anchor(folder) + head, name)

    def _are_plain_on_one_mount(self, old_folder: int, old: bytes, new_folder: int, new: bytes) -> bool:
        if not (self._is_plain(old_folder, old) and self._is_plain(new_folder, new)):
            return False
        whole = self._caller.whole
        one, other = whole(old_folder, old).rpartition(b"/")[0], whole(new_folder, new).rpartition(b"/")[0]
        # With a pattern, a folder's new place decides whether what is in it still matches.
        return one == other or (not self._guard.table.globs and mount_of(one + b"/") == mount_of(other + b"/"))

    def _is_plain_file(self, folder: int, raw: bytes) -> bool:
        if not self._guard.has_mounts:
            return False
        whole = self._caller.whole(folder, raw)
        if not os.access(whole, os.F_OK, follow_symlinks=False):
            return self._is_plain(folder, raw)
        status = status_of(whole)
        return bool(status and stat.S_ISREG(status.st_mode)) and os.access(whole, os.W_OK)


def _check_flags(flags: int, known: int) -> None:
    if flags & 0xFFFFFFFF & ~known:
        raise OSError(errno.EINVAL, "unknown flags")


def _kind_of_open(flags: int) -> str:
    if flags & (WRITE_FLAGS | os.O_APPEND) == os.O_RDWR | os.O_CREAT:
        return operations.UPDATE
    return operations.OPEN_OR_CREATE if flags & os.O_CREAT else operations.MODIFY
