"""Finds out what is at a path, and reads it."""

import errno
import os
import stat

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

_CHUNK = 1 << 16
_FOLDER_ENDINGS = ("", ".", "..")


def look(wanted: list[tuple[str, int]], budget: int) -> Iterator[bytes | tuple[Any, ...]]:
    """For each path its content, chunk by chunk, and then the other fields of `access.Seen`.

    A file is read if it fits both its own limit and what is left of the budget.
    """
    real_folders: dict[str, str] = {}
    for path, most in wanted:
        name = real = _with_real_folder(path, real_folders)
        if (found := stamp(name)) and found[0] == stat.S_IFLNK:
            real = os.path.realpath(name)
        error, size = None, 0
        try:
            if path.rpartition("/")[2] in _FOLDER_ENDINGS:
                raise OSError(errno.ENOTDIR if found and found[0] != stat.S_IFDIR else errno.EISDIR, path)
            for chunk in chunks(real, min(most, budget)):
                size += len(chunk)
                yield chunk
            budget -= size
        except OSError as failure:
            error = error_name(failure)
        yield name, real, found, error, missing_folders(real)[:1] if error else []


def chunks(path: str, most: int | None = None) -> Iterator[bytes]:
    """The content of a regular file. No piece is large, as fresh memory costs more than the reading."""
    status = os.stat(path)
    if not stat.S_ISREG(status.st_mode):
        raise OSError(errno.EISDIR if stat.S_ISDIR(status.st_mode) else errno.EINVAL, "not a regular file")
    if most is not None and status.st_size > most:
        raise OSError(errno.EFBIG, path)
    # Without blocking, in case a FIFO has just taken its place.
    descriptor, size = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW), 0
    try:
        while chunk := os.read(descriptor, _CHUNK):
            size += len(chunk)
            if most is not None and size > most:  # It is growing, or is one of the kernel's, which state no size.
                raise OSError(errno.EFBIG, path)
            yield chunk
    finally:
        os.close(descriptor)


def holds(path: str, content: memoryview) -> bool:
    for chunk in chunks(path):
        expected, content = content[: len(chunk)], content[len(chunk) :]
        if chunk != bytes(expected):  # A view would be compared byte by byte.
            return False
    return not content


def stamp(path: str) -> tuple[int, int, int, int] | None:
    """Type, size, time and inode, which tell versions apart where the content is not at hand. None for no file."""
    try:
        status = os.lstat(path)
    except OSError:
        return None
    return stat.S_IFMT(status.st_mode), status.st_size, status.st_mtime_ns, status.st_ino


def missing_folders(path: str) -> list[str]:
    """Outermost first."""
    missing = []
    while not os.path.lexists(path := os.path.dirname(path)):
        missing.append(path)
    return missing[::-1]


def error_name(error: BaseException) -> str:
    """A network file system can give a number that has no name."""
    number = errno.ENOMEM if isinstance(error, MemoryError) else getattr(error, "errno", None)
    return errno.errorcode.get(number or errno.EIO, "EIO")


def _with_real_folder(path: str, known: dict[str, str]) -> str:
    folder, last = os.path.split(path)
    if last in _FOLDER_ENDINGS:
        return os.path.realpath(path)
    if folder not in known:
        known[folder] = os.path.realpath(folder)
    return os.path.join(known[folder], last)
