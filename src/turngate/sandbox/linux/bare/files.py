"""Files, where there are no mounts: Landlock refuses every change, so the listener makes each that is allowed."""

import errno
import os
import stat

from turngate.policy.access import DENY, HIDDEN, PRIVATE, READ, WRITE, AccessTable
from turngate.policy.paths import is_within, parent
from turngate.sandbox.helper.start import terminal_path
from turngate.sandbox.linux import kernel
from turngate.sandbox.linux.bare.shared_folders import SharedFolderTable
from turngate.sandbox.linux.caller import Caller
from turngate.sandbox.linux.delegate import Delegate
from turngate.sandbox.linux.entries import status_of
from turngate.sandbox.linux.file_guard import FileGuard
from turngate.sandbox.linux.marks import Marks, inode
from turngate.sandbox.linux.name_calls import NameCalls
from turngate.sandbox.linux.shortcuts import Shortcuts
from turngate.sandbox.linux.witness import Witness

_TERMINAL_FLAGS = os.O_ACCMODE | os.O_NONBLOCK
_USUAL_FOLDERS = ("/usr", "/proc")


class ClaimingDelegate(Delegate):
    def __init__(self, caller: Caller, table: SharedFolderTable) -> None:
        super().__init__(os.open("/", os.O_PATH), caller)
        self._table = table

    def made(self, path: str) -> None:
        self._table.claim(path)

    def removed(self, path: str) -> None:
        self._table.release(path)


class BareNameCalls(NameCalls):
    def __init__(
        self, witness: Witness, guard: FileGuard, delegate: Delegate, marks: Marks, readable: list[str]
    ) -> None:
        """`readable` is what Landlock lets be read. It cannot name a folder that has something hidden below it."""
        super().__init__(witness, guard, delegate, Shortcuts(), sees_reads=True)
        self._marks = marks
        self._readable = AccessTable(dict.fromkeys(readable, READ))
        self._covered_files = {path: _identity(path) for path in readable}
        self._usual = tuple(os.fsencode(f"{folder}/") for folder in _USUAL_FOLDERS if folder in readable)
        self._root = os.open("/", os.O_PATH)
        witness.handlers |= dict.fromkeys(("faccessat", "faccessat2"), self.check_access)
        witness.handlers["access"] = lambda path, mode, *_: self.check_access(kernel.AT_FDCWD, path, mode)

    def check_access(self, folder: int, address: int, mode: int, *_: int) -> None:
        """The kernel would answer from the file's mode alone, and a program would choose a place that it cannot use."""
        if not mode & (os.R_OK | os.W_OK) or not (raw := self._caller.string(address)):
            return
        path, status = self._find(folder, raw, follow=True)
        if status is None or not path.startswith("/") or is_within(path, "/dev") or is_within(path, "/proc"):
            return
        access = self._guard.table.access(path)
        if access in (HIDDEN, DENY):
            self._guard.judge_read(path)
            raise OSError(errno.EACCES, "it is hidden")
        if mode & os.W_OK and access == READ and self._guard.table.rules.get(path) != PRIVATE:
            raise OSError(errno.EROFS, "the policy refuses it")

    def open(self, folder: int, address: int, flags: int, mode: int, *_: int) -> int | None:
        if flags & os.O_TMPFILE == os.O_TMPFILE:
            raise OSError(errno.EOPNOTSUPP, "programs make a named file instead")
        result = super().open(folder, address, flags, mode)
        # Landlock sees only a read in this, and before ABI 3 would let it empty any file.
        if result is None and flags & os.O_TRUNC and flags & os.O_ACCMODE not in (os.O_WRONLY, os.O_RDWR):
            raise OSError(errno.EACCES, "the policy refuses it")
        return result

    def open_to_read(self, folder: int, raw: bytes, flags: int) -> int | None:
        if raw.startswith(self._usual) and b"/.." not in raw:
            return None
        path, status = self._find(folder, raw, follow=not flags & os.O_NOFOLLOW)
        if status is None or not path.startswith("/") or is_within(path, "/proc"):
            return None
        if not (stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)):
            return self.open_special(path, status, flags)
        if self._guard.table.access(path) in (HIDDEN, DENY) and path != "/dev":
            self._guard.judge_read(path)
            raise OSError(errno.EACCES, "it is hidden")
        if self._is_covered(path):
            return None
        opened = kernel.open_beneath(self._root, path, flags & os.O_DIRECTORY | os.O_NONBLOCK | os.O_NOCTTY)
        os.set_blocking(opened, not flags & os.O_NONBLOCK)
        return self._hand_over(opened, flags)

    def _is_covered(self, path: str) -> bool:
        """Landlock's rule is on a file, and does not pass to another that takes its name."""
        rule = self._readable.rule_for(path)
        return rule is not None and _identity(rule) == self._covered_files[rule]

    def open_special(self, path: str, status: os.stat_result, flags: int) -> int | None:
        if path in ("/dev/ptmx", "/dev/pts/ptmx"):
            master = os.open(path, flags & _TERMINAL_FLAGS | os.O_NOCTTY)
            self._marks.add("terminal", _birth(os.stat(terminal_path(master))))
            return self._hand_over(master, flags)
        if parent(path) == "/dev/pts":
            if not self._marks.has("terminal", _birth(status)):
                raise OSError(errno.EACCES, "a terminal of the host's")
            return self._hand_over(os.open(path, flags & _TERMINAL_FLAGS | os.O_NOCTTY), flags)
        if not (stat.S_ISFIFO(status.st_mode) and path.startswith("/")):
            return super().open_special(path, status, flags)
        self._guard.judge_fifo(path, status)
        if self._guard.table.access(path) != WRITE:
            return None
        return self._witness.answer_later(lambda: self._open_fifo(path, status, flags), descriptor_flags=flags)

    def _open_fifo(self, path: str, checked: os.stat_result, flags: int) -> int:
        opened = kernel.open_beneath(self._root, path, flags & _TERMINAL_FLAGS)
        if inode(os.fstat(opened)) != inode(checked):
            os.close(opened)
            raise OSError(errno.EACCES, "it was replaced")
        return opened

    def _find(self, folder: int, raw: bytes, *, follow: bool) -> tuple[str, os.stat_result | None]:
        """The kernel follows a path several times faster than `Caller.resolve`, but as the listener would."""
        try:
            if raw.startswith((b"/proc", b"/dev")):
                path = self._caller.resolve(folder, raw, follow=follow)
                return path, os.lstat(path)
            found = os.open(self._caller.whole(folder, raw), os.O_PATH | (0 if follow else os.O_NOFOLLOW))
        except OSError:
            return "", None
        try:
            return os.readlink(f"/proc/self/fd/{found}"), os.fstat(found)
        finally:
            os.close(found)


def _identity(path: str) -> tuple[int, int] | None:
    return (status.st_dev, status.st_ino) if (status := status_of(path)) else None


def _birth(terminal: os.stat_result) -> str:
    """Numbers are used again, by the host's terminals too."""
    return f"{inode(terminal)}-{terminal.st_ctime_ns}"
