"""Looks at files, or changes them all or not at all. This runs inside the sandbox, as `Command.python_file`.

Requests on standard input and answers on standard output are marshalled, each after its length.
"""

from __future__ import annotations

import errno
import marshal
import os
import stat
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

CONFLICT = "ESTALE"
HEADER = 8
_NEW_FILE = os.O_WRONLY | os.O_CREAT | os.O_EXCL
_NO_HARD_LINKS = (errno.EPERM, errno.EOPNOTSUPP, errno.EMLINK, errno.EXDEV, errno.ENOSYS)


def look(wanted: list[tuple[str, int]], budget: int) -> list[tuple[Any, ...]]:
    """For each path, the fields of `access.Seen`. A file is read if it fits both its own limit and the budget."""
    seen = []
    for path, most in wanted:
        folder, last = os.path.split(path)
        name = os.path.realpath(path) if last in ("", ".", "..") else os.path.join(os.path.realpath(folder), last)
        real = os.path.realpath(name) if os.path.islink(name) else name
        error = content = None
        try:
            content = read(real, min(most, budget))
            budget -= len(content)
        except OSError as failure:
            error = errno.errorcode[failure.errno or errno.EIO]
        seen.append((name, real, stamp(name), error, content, missing_folders(real)[:1]))
    return seen


def read(path: str, most: int) -> bytes:
    status = os.stat(path)
    require_regular(status)
    if status.st_size > most:
        raise OSError(errno.EFBIG, path)
    # Without blocking, in case a FIFO has just taken its place.
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW), "rb") as file:
        content = file.read(status.st_size + 1) or b""
        if len(content) > status.st_size:  # It is growing, or is one of the kernel's, which state no size.
            content += file.read(most + 1 - len(content)) or b""
    if len(content) > most:
        raise OSError(errno.EFBIG, path)
    return content


def require_regular(status: os.stat_result) -> None:
    if not stat.S_ISREG(status.st_mode):
        raise OSError(errno.EISDIR if stat.S_ISDIR(status.st_mode) else errno.EINVAL, "not a regular file")


def stamp(path: str) -> tuple[int, int, int] | None:
    """Tells versions apart where the content is not at hand. None if nothing is there."""
    try:
        status = os.lstat(path)
    except OSError:
        return None
    return stat.S_IFMT(status.st_mode), status.st_size, status.st_mtime_ns


def missing_folders(path: str) -> list[str]:
    """Outermost first."""
    missing = []
    while not os.path.lexists(path := os.path.dirname(path)):
        missing.append(path)
    return missing[::-1]


class Change:
    """`access.Change`, with the names that the sandbox allows for its draft and its backup."""

    def __init__(self, path: str, content: bytes | None, expected: object, like: str | None, spare: list[str]) -> None:
        self.path, self.content, self.expected, self.like, self.spare = path, content, expected, like, spare
        self.exists = os.path.lexists(path)
        self.draft: str | None = None


class Transaction:
    """Everything that takes room on the disk is done first. What is left are renames, each of which can be undone."""

    def __init__(self) -> None:
        self.at = ""
        self._undo: list[tuple[str, Callable[[], object]]] = []
        self._folders: list[str] = []
        self._spares: set[str] = set()

    def carry_out(self, changes: list[Change]) -> None:
        # Removals come last, so that a move that is killed half way has lost nothing.
        changes.sort(key=lambda change: change.content is None)
        for step in (self._stage, self._check):
            for change in changes:
                self.at = change.path
                step(change)
        for change in changes:
            self.at = change.path
            self._swap(change, undoable=change is not changes[-1])
        self._remove_spares()

    def roll_back(self) -> list[str]:
        """Gives the paths that could not be put back. Their backups then stay."""
        stuck = []
        for path, undo in reversed(self._undo):
            try:
                undo()
            except OSError:
                stuck.append(path)
        if not stuck:
            self._remove_spares()
        for folder in reversed(self._folders):
            succeeds(os.rmdir, folder)
        return stuck

    def _stage(self, change: Change) -> None:
        folder = os.path.dirname(change.path)
        if os.path.realpath(folder) != folder:
            raise OSError(errno.ESTALE, "a symlink now leads elsewhere")
        if change.content is None:
            return
        for missing in missing_folders(change.path):
            os.makedirs(missing, exist_ok=True)
            self._folders.append(missing)
        if change.exists and change.like == change.path:
            status = os.lstat(change.path)
            if not stat.S_ISREG(status.st_mode):
                raise OSError(errno.ESTALE, "something else is there now")
            if not os.access(change.path, os.W_OK):
                # A rename would get past the file's mode. This raises the right error, and lets the sandbox note it.
                os.close(os.open(change.path, os.O_WRONLY | os.O_NONBLOCK))
            # Where it is the sandbox that keeps the folder read-only, the sandbox makes the spare names.
            if not (os.access(folder, os.W_OK | os.X_OK) or os.statvfs(folder).f_flag & os.ST_RDONLY):
                return
        if change.spare:
            change.draft = self._write_spare(change, change.content, change.like)

    def _check(self, change: Change) -> None:
        path, expected = change.path, change.expected
        if isinstance(expected, bytes):
            now = stamp(path)
            same = now is not None and now[:2] == (stat.S_IFREG, len(expected)) and read(path, now[1]) == expected
        else:
            same = expected is ... or stamp(path) == expected
        if not same:
            raise OSError(errno.ESTALE, "it has changed")

    def _swap(self, change: Change, *, undoable: bool) -> None:
        path, content = change.path, change.content
        if content is None:
            undo = [(path, self._back_up(change))] if undoable else []
            os.unlink(path)
            self._undo += undo
        elif change.expected is None or not (change.exists or change.draft):
            self._create(change, content)
        elif change.draft is None:
            self._overwrite(path, content)
        else:
            undo = [(path, self._back_up(change))] if undoable else []
            try:
                os.rename(change.draft, path)
                self._spares.discard(change.draft)
                self._undo += undo
            except OSError as error:
                if error.errno not in (errno.EBUSY, errno.EXDEV):
                    raise
                self._overwrite(path, content)  # The file is a mount of its own, as in a container.

    def _create(self, change: Change, content: bytes) -> None:
        """By a link, which unlike a rename cannot replace a file that has just appeared."""
        path = change.path
        if change.draft and link(change.draft, path):
            self._undo.append((path, lambda: os.unlink(path)))
            return
        descriptor = os.open(path, _NEW_FILE, 0o666)
        self._undo.append((path, lambda: os.unlink(path)))
        if change.draft:
            os.close(descriptor)
            os.rename(change.draft, path)
        else:
            fill(descriptor, content, change.like)

    def _overwrite(self, path: str, content: bytes) -> None:
        """Where a file may be written but not replaced."""
        before = read(path, os.stat(path).st_size)
        self._undo.append((path, lambda: write_in_place(path, before)))
        write_in_place(path, content)

    def _back_up(self, change: Change) -> Callable[[], None]:
        """Gives the function that puts the file back."""
        path = change.path
        backup = next((name for name in change.spare if not os.path.lexists(name)), None)
        if backup and link(path, backup):
            self._spares.add(backup)
        elif os.path.islink(path):
            target = os.readlink(path)
            return lambda: put_symlink(path, target)
        else:
            backup = self._write_spare(change, read(path, os.stat(path).st_size), path)
        return lambda: os.rename(backup, path)

    def _write_spare(self, change: Change, content: bytes, like: str | None) -> str:
        for name in change.spare:
            try:
                descriptor = os.open(name, _NEW_FILE, 0o600 if like else 0o666)
            except FileExistsError:
                continue
            self._spares.add(name)
            fill(descriptor, content, like)
            return name
        raise OSError(errno.EBUSY, "every name for a draft is taken")

    def _remove_spares(self) -> None:
        for name in self._spares:
            succeeds(os.unlink, name)


def put_symlink(path: str, target: str) -> None:
    succeeds(os.unlink, path)
    os.symlink(target, path)


def link(source: str, target: str) -> bool:
    try:
        os.link(source, target, follow_symlinks=False)
    except OSError as error:
        if error.errno not in _NO_HARD_LINKS:
            raise
        return False
    return True


def fill(descriptor: int, content: bytes, like: str | None) -> None:
    """Write and close a new file, with the mode of `like`, and its owner and attributes as far as that is allowed."""
    with open(descriptor, "wb") as file:
        file.write(content)
        file.flush()
        if like is None:
            return
        old, new = os.stat(like), os.fstat(descriptor)
        mode = stat.S_IMODE(old.st_mode)
        owner = old.st_uid, old.st_gid
        if owner != (new.st_uid, new.st_gid) and not succeeds(os.fchown, descriptor, *owner):
            succeeds(os.fchown, descriptor, -1, old.st_gid)
            mode &= ~(stat.S_ISUID | stat.S_ISGID)
        succeeds(copy_attributes, like, descriptor)
        os.fchmod(descriptor, mode)


def copy_attributes(source: str, descriptor: int) -> None:
    for name in os.listxattr(source) if sys.platform == "linux" else ():
        succeeds(os.setxattr, descriptor, name, os.getxattr(source, name))


def write_in_place(path: str, content: bytes) -> None:
    with open(os.open(path, os.O_WRONLY | os.O_NOFOLLOW), "wb") as file:
        file.write(content)
        file.truncate()


def succeeds(function: Callable[..., object], *arguments: object) -> bool:
    try:
        function(*arguments)
    except OSError:
        return False
    return True


def commit(changes: list[tuple[Any, ...]]) -> tuple[str, str, list[str]] | None:
    """The fields of `access.Failure`, if it failed."""
    transaction = Transaction()
    try:
        transaction.carry_out([Change(*change) for change in changes])
    except (OSError, MemoryError) as error:
        name = errno.errorcode[getattr(error, "errno", None) or errno.ENOMEM]
        return transaction.at, CONFLICT if name == "EEXIST" else name, transaction.roll_back()
    return None


def main() -> None:
    with open(0, "rb") as source, open(1, "wb") as sink:
        while header := source.read(HEADER):
            job, *arguments = marshal.loads(source.read(int.from_bytes(header)))
            answer = marshal.dumps(look(*arguments) if job == "look" else commit(*arguments))
            sink.writelines((len(answer).to_bytes(HEADER), answer))
            sink.flush()
            del arguments, answer


if __name__ == "__main__":
    main()
