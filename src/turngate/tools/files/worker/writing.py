"""Writes, links and removes files."""

import errno
import os
import stat
import sys
from _thread import LockType, allocate_lock, start_new_thread

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection, Iterable

    Pieces = Iterable[bytes | memoryview]

_NO_HARD_LINKS = (errno.EPERM, errno.EOPNOTSUPP, errno.EMLINK, errno.EXDEV, errno.ENOSYS)
_READ_BY_ALL = stat.S_IRGRP | stat.S_IROTH
_ACCESS_LIST = "system.posix_acl_access"
_REMOVALS_PER_THREAD = 12


class Model:
    """A file whose mode, owner and attributes a new one gets, as far as the sandbox allows."""

    def __init__(self, path: str) -> None:
        self._path = path
        status = os.stat(path)
        self._mode, self._owner = stat.S_IMODE(status.st_mode), (status.st_uid, status.st_gid)
        self._attributes = _attribute_names(path)

    @property
    def mode_at_creation(self) -> int:
        """Nobody may open the new file who could not open the model. Where all can, this saves a `chmod`."""
        return self._mode & 0o777 if self._mode & _READ_BY_ALL == _READ_BY_ALL and not self._attributes else 0o600

    def pass_on(self, descriptor: int) -> bool:
        """Gives whether the same people can use both files."""
        new, mode = os.fstat(descriptor), self._mode
        same_people = self._owner == (new.st_uid, new.st_gid) or succeeds(os.fchown, descriptor, *self._owner)
        if not same_people:
            succeeds(os.fchown, descriptor, -1, self._owner[1])
            mode &= ~(stat.S_ISUID | stat.S_ISGID)
        if sys.platform == "linux":
            if _ACCESS_LIST not in self._attributes and _ACCESS_LIST in _attribute_names(descriptor):
                same_people &= succeeds(os.removexattr, descriptor, _ACCESS_LIST)  # The folder handed it down.
            for name in self._attributes:
                try:
                    os.setxattr(descriptor, name, os.getxattr(self._path, name))
                except OSError:
                    same_people &= name != _ACCESS_LIST
        if mode != stat.S_IMODE(new.st_mode):
            os.fchmod(descriptor, mode)
        return same_people


def create(path: str, model: Model | None) -> int:
    return os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, model.mode_at_creation if model else 0o666)


def fill(descriptor: int, content: Pieces, model: Model | None) -> bool:
    """Write and close a new file. Gives False if it could not get the model's owner, group or access list."""
    with open(descriptor, "wb", buffering=1 << 16) as file:
        file.writelines(content)
        file.flush()
        return model is None or model.pass_on(descriptor)


def write_in_place(path: str, content: Pieces) -> None:
    """It is cut to length last, so that the old content still has its room if the disk fills."""
    with open(os.open(path, os.O_WRONLY | os.O_NOFOLLOW), "wb") as file:
        file.writelines(content)
        file.truncate()


def put_symlink(path: str, target: str) -> None:
    succeeds(os.unlink, path)
    os.symlink(target, path)


def link(source: str, target: str) -> bool:
    """Gives False where there are no hard links."""
    try:
        os.link(source, target, follow_symlinks=False)
    except OSError as error:
        if error.errno not in _NO_HARD_LINKS:
            raise
        return False
    return True


def remove_all(paths: Collection[str], most_threads: int) -> None:
    """Freeing a file's blocks can wait for the disk, so threads do their waiting side by side."""
    left = iter(paths)

    def remove(busy: LockType) -> None:
        with busy:
            for path in left:
                succeeds(os.unlink, path)

    locks = [allocate_lock() for _ in range(min(len(paths) // _REMOVALS_PER_THREAD, most_threads))]
    for lock in locks:
        try:
            start_new_thread(remove, (lock,))
        except RuntimeError:  # None can be started.
            break
    for lock in (allocate_lock(), *locks):  # The first takes what is left, and the others only wait.
        remove(lock)


def succeeds(function: Callable[..., object], *arguments: object) -> bool:
    try:
        function(*arguments)
    except OSError:
        return False
    return True


def _attribute_names(file: str | int) -> list[str]:
    try:
        return os.listxattr(file) if sys.platform == "linux" else []
    except OSError:
        return []
