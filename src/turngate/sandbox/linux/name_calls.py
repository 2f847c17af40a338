"""The listener's handlers for calls that open, create or remove a name."""

import errno
import os
import stat
from _struct import unpack

from turngate.policy import operations
from turngate.policy.access import WRITE
from turngate.sandbox.linux.delegate import Delegate, Opened
from turngate.sandbox.linux.entries import check_flags, ends_in_dots, entry_to_remove, has_entries, new_entry, status_of
from turngate.sandbox.linux.file_guard import GO_ON, PERFORM, FileGuard
from turngate.sandbox.linux.kernel import AT_FDCWD, AT_REMOVEDIR
from turngate.sandbox.linux.seccomp import WRITE_FLAGS
from turngate.sandbox.linux.shortcuts import Shortcuts
from turngate.sandbox.linux.witness import Witness

_CREATE_NEW = os.O_CREAT | os.O_EXCL
_RESOLVE_IN_ROOT = 0x10


class NameCalls:
    def __init__(
        self, witness: Witness, guard: FileGuard, delegate: Delegate, shortcuts: Shortcuts, *, sees_reads: bool
    ) -> None:
        self._witness = witness
        self._caller = witness.caller
        self._guard = guard
        self._delegate = delegate
        self._is_plain, self._is_plain_file = shortcuts.is_plain_name, shortcuts.is_plain_file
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
        is_program = bool(flags & os.O_ACCMODE and os.fstat(opened).st_mode & 0o111)
        return self._witness.answer_with_descriptor(
            opened, close_on_exec=bool(flags & os.O_CLOEXEC), close_first=is_program
        )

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
        check_flags(flags, AT_REMOVEDIR)
        is_folder = bool(flags & AT_REMOVEDIR)
        path = entry_to_remove(self._caller, folder, raw, as_folder=is_folder)
        verdict = self._guard.judge(operations.REMOVE_FOLDER if is_folder else operations.REMOVE, path)
        if is_folder and verdict != GO_ON and has_entries(path):
            raise OSError(errno.ENOTEMPTY, "programs then empty it, and are refused by name")
        if verdict != PERFORM:
            return None
        self._guard.unmount_if_granted(path)
        self._delegate.remove(path, is_folder=is_folder)
        return 0

    def _path_to_perform(self, operation: str, folder: int, address: int, *, is_tree: bool = False) -> str | None:
        raw = self._caller.string(address)
        if not raw or self._is_plain(folder, raw):
            return None
        path = new_entry(self._caller, folder, raw, is_folder=operation == operations.MAKE_FOLDER)
        return path if self._guard.judge(operation, path, is_tree=is_tree) == PERFORM else None


def _kind_of_open(flags: int) -> str:
    if flags & (WRITE_FLAGS | os.O_APPEND) == os.O_RDWR | os.O_CREAT:
        return operations.UPDATE
    return operations.OPEN_OR_CREATE if flags & os.O_CREAT else operations.MODIFY
