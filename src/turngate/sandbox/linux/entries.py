"""The names that a call makes, removes or moves, and the errors that the kernel gives for them whatever the policy.

A resolved path has lost its last `.` and its last slash, so the listener would do what the kernel refuses.
"""

import errno
import os
import stat

from turngate.policy.paths import is_within, parent
from turngate.sandbox.linux.caller import Caller

RENAME_NOREPLACE, RENAME_EXCHANGE = 1, 2
_DOTS = (b"", b".", b"..")


def new_entry(caller: Caller, folder: int, raw: bytes, *, is_folder: bool = False) -> str:
    path = caller.entry(folder, raw)
    if ends_in_dots(raw):
        _fail_in(path, errno.EEXIST)
    if raw.endswith(b"/") and not is_folder:
        _fail_in(parent(path), errno.EEXIST if os.path.lexists(path) else errno.ENOENT)
    return path


def entry_to_remove(caller: Caller, folder: int, raw: bytes, *, as_folder: bool) -> str:
    path = caller.entry(folder, raw)
    if ends_in_dots(raw):
        _fail_in(path, errno.EISDIR if not as_folder else errno.ENOTEMPTY if _last(raw) == b".." else errno.EINVAL)
    if status := status_of(path):
        if stat.S_ISDIR(status.st_mode) and not as_folder:
            raise OSError(errno.EISDIR, "it is a folder")
        if not stat.S_ISDIR(status.st_mode) and (as_folder or raw.endswith(b"/")):
            raise OSError(errno.ENOTDIR, "it is not a folder")
    return path


def check_spelling_of_rename(raw_old: bytes, source: str, raw_new: bytes, target: str, flags: int) -> None:
    if ends_in_dots(raw_old):
        _fail_in(source, errno.EBUSY)
    if ends_in_dots(raw_new):
        _fail_in(target, errno.EEXIST if flags & RENAME_NOREPLACE else errno.EBUSY)
    if flags & RENAME_NOREPLACE and raw_new.endswith(b"/") and os.path.lexists(target):
        raise OSError(errno.EEXIST, "the target exists")
    for raw, path in ((raw_old, source), (raw_new, target if flags & RENAME_EXCHANGE else source)):
        if raw.endswith(b"/") and not stat.S_ISDIR(os.lstat(path).st_mode):
            raise OSError(errno.ENOTDIR, "a file's name cannot end in a slash")


def check_could_rename(source: str, target: str, flags: int) -> None:
    """Fail as the host would, where that is plain from here: such a failure is not the sandbox's."""
    moved, replaced = os.lstat(source), status_of(target)
    os.stat(parent(target) + "/.")
    if replaced is None or flags & RENAME_EXCHANGE:
        return
    if flags & RENAME_NOREPLACE:
        raise OSError(errno.EEXIST, "the target exists")
    if is_within(parent(target), source):
        raise OSError(errno.EINVAL, "a folder cannot go inside itself")
    if is_within(parent(source), target):
        raise OSError(errno.ENOTEMPTY, "the target holds the source")
    if stat.S_ISDIR(moved.st_mode) != stat.S_ISDIR(replaced.st_mode):
        raise OSError(errno.ENOTDIR if stat.S_ISDIR(moved.st_mode) else errno.EISDIR, "they differ in kind")
    if source != target and has_entries(target):
        raise OSError(errno.ENOTEMPTY, "the target is not empty")


def ends_in_dots(raw: bytes) -> bool:
    return _last(raw) in _DOTS


def status_of(path: str | bytes) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except OSError:
        return None


def has_entries(folder: str) -> bool:
    try:
        with os.scandir(folder) as entries:
            return any(entries)
    except OSError:
        return False


def is_replaceable(path: str) -> bool:
    """Whether it is what programs change by renaming a draft over it."""
    return os.path.isfile(path) or os.path.islink(path)


def has_hard_links(path: str) -> bool:
    """Whether this file, or any in this folder, has a second name."""
    pending = [path]
    while pending:
        status = os.lstat(path := pending.pop())
        if stat.S_ISDIR(status.st_mode):
            try:
                pending += (f"{path}/{name}" for name in os.listdir(path))
            except PermissionError:
                return True
        elif status.st_nlink > 1:
            return True
    return False


def check_flags(flags: int, known: int) -> None:
    if flags & 0xFFFFFFFF & ~known:
        raise OSError(errno.EINVAL, "unknown flags")


def _last(raw: bytes) -> bytes:
    return raw.rstrip(b"/").rpartition(b"/")[2]


def _fail_in(folder: str, error: int) -> None:
    """What is wrong with the way there comes first."""
    os.stat(folder + "/.")
    raise OSError(error, os.strerror(error))
