"""Changes several files, all or not at all."""

import errno
import os
import stat

from turngate.tools.files.worker.looking import chunks, error_name, holds, missing_folders, stamp
from turngate.tools.files.worker.writing import (
    Model,
    create,
    fill,
    link,
    put_symlink,
    remove_all,
    succeeds,
    write_in_place,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from turngate.tools.files.worker.writing import Pieces


def commit(
    cargo: memoryview, changes: list[tuple[Any, ...]], most_threads: int
) -> tuple[tuple[str, str, list[str]] | None, list[str]]:
    """Gives the fields of `access.Failure` if it failed, and the files that could not keep their owner."""
    transaction = Transaction(most_threads)
    try:
        transaction.carry_out([Change(cargo, *fields) for fields in changes])
    except Exception as error:
        name = "ESTALE" if isinstance(error, FileExistsError) else error_name(error)
        return (transaction.at, name, transaction.roll_back()), []
    return None, transaction.disowned


class Change:
    """`access.Change`, with each of its bytes given as a start and an end in the cargo."""

    def __init__(
        self,
        cargo: memoryview,
        path: str,
        content: list[list[int]] | None,
        expected: object,
        like: str | None,
        spare_names: list[str],
    ) -> None:
        self.path, self.like = path, like
        self.content = None if content is None else [cargo[start:end] for start, end in content]
        self.expected = cargo[slice(*expected)] if isinstance(expected, list) else expected
        self.spare_names = spare_names
        """What the sandbox lets its draft and its backup be called."""
        self.found = stamp(path)
        self.model: Model | None = None
        self.draft: str | None = None

    def free_name(self) -> str | None:
        return next((name for name in self.spare_names if name != self.draft and not stamp(name)), None)


class Transaction:
    """Everything that takes room on the disk is done first. What is left are renames, each of which can be undone."""

    def __init__(self, most_threads: int) -> None:
        self._most_threads = most_threads
        self.at = ""
        self.disowned: list[str] = []
        self._undo: list[tuple[str, Callable[[], object]]] = []
        self._checked_folders: set[str] = set()
        self._new_folders: list[str] = []
        self._spares: set[str] = set()

    def carry_out(self, changes: list[Change]) -> None:
        for step in (self._stage, self._check):
            for change in changes:
                self.at = change.path
                step(change)
        for change in changes:
            self.at = change.path
            self._swap(change, undoable=change is not changes[-1])
        remove_all(self._spares, self._most_threads)

    def roll_back(self) -> list[str]:
        """Gives the paths that could not be put back. Their backups then stay."""
        stuck = [path for path, undo in reversed(self._undo) if not succeeds(undo)]
        if not stuck:
            remove_all(self._spares, self._most_threads)
        for folder in reversed(self._new_folders):
            succeeds(os.rmdir, folder)
        return stuck

    def _stage(self, change: Change) -> None:
        path = change.path
        if (folder := os.path.dirname(path)) not in self._checked_folders:
            if os.path.realpath(folder) != folder:  # A symlink now leads elsewhere.
                raise _conflict()
            self._checked_folders.add(folder)
        if change.content is None:
            return
        for missing in () if change.found else missing_folders(path):
            os.makedirs(missing, exist_ok=True)
            self._new_folders.append(missing)
        try:
            change.model = Model(change.like) if change.like else None
        except FileNotFoundError:
            raise _conflict() from None
        if change.found and change.like == path and not _can_be_replaced(path, change.found[0]):
            return
        if change.spare_names:
            change.draft, descriptor = self._create_spare(change, change.model)
            self._fill(descriptor, change, change.content)

    def _check(self, change: Change) -> None:
        found, expected = change.found, change.expected
        if isinstance(expected, memoryview):
            try:
                same = found and found[:2] == (stat.S_IFREG, len(expected)) and holds(change.path, expected)
            except FileNotFoundError:
                same = False
        else:
            same = expected is ... or found == expected
        if not same:
            raise _conflict()

    def _swap(self, change: Change, *, undoable: bool) -> None:
        path, content = change.path, change.content
        # The other files took time. And where case does not count, one of them may have been this one.
        if change.expected is not ... and stamp(path) != change.found:
            raise _conflict()
        if content is None:
            self._remove(change, undoable=undoable)
        elif change.expected is None or not (change.found or change.draft):
            self._create(change, content)
        elif change.draft is None:
            self._overwrite(path, content)
        else:
            self._replace(change, change.draft, content, undoable=undoable)

    def _remove(self, change: Change, *, undoable: bool) -> None:
        """If it can, by moving the file aside, which takes no room and needs no right to read it."""
        path = change.path
        if undoable and (aside := change.free_name()) and succeeds(os.rename, path, aside):
            self._spares.add(aside)
            self._undo.append((path, lambda: os.rename(aside, path)))
            return
        undo = [(path, self._back_up(change))] if undoable else []
        os.unlink(path)
        self._undo += undo

    def _replace(self, change: Change, draft: str, content: Pieces, *, undoable: bool) -> None:
        undo = [(change.path, self._back_up(change))] if undoable else []
        try:
            os.rename(draft, change.path)
            self._spares.discard(draft)
            self._undo += undo
        except OSError as error:
            if error.errno not in (errno.EBUSY, errno.EXDEV):
                raise
            self._overwrite(change.path, content)  # The file is a mount of its own, as in a container.

    def _create(self, change: Change, content: Pieces) -> None:
        """By a link, which unlike a rename cannot replace a file that has just appeared."""
        path = change.path
        if change.draft and link(change.draft, path):
            self._undo.append((path, lambda: os.unlink(path)))
            if succeeds(os.unlink, change.draft):
                self._spares.discard(change.draft)
            return
        descriptor = create(path, change.model)
        self._undo.append((path, lambda: os.unlink(path)))
        if change.draft:
            os.close(descriptor)
            os.rename(change.draft, path)
        else:
            self._fill(descriptor, change, content)

    def _overwrite(self, path: str, content: Pieces) -> None:
        """Where a file may be written but not replaced."""
        before = list(chunks(path))
        self._undo.append((path, lambda: write_in_place(path, before)))
        write_in_place(path, content)
        if path in self.disowned:  # It was only the draft.
            self.disowned.remove(path)

    def _back_up(self, change: Change) -> Callable[[], None]:
        """Gives the function that puts the file back."""
        path = change.path
        if (backup := change.free_name()) and link(path, backup):
            self._spares.add(backup)
        elif os.path.islink(path):
            target = os.readlink(path)
            return lambda: put_symlink(path, target)
        else:
            backup, descriptor = self._create_spare(change, model := Model(path))
            fill(descriptor, chunks(path), model)
        return lambda: os.rename(backup, path)

    def _create_spare(self, change: Change, model: Model | None) -> tuple[str, int]:
        for name in change.spare_names:
            try:
                descriptor = create(name, model)
            except FileExistsError:
                continue
            self._spares.add(name)
            return name, descriptor
        raise OSError(errno.EBUSY, "every name for a draft is taken")

    def _fill(self, descriptor: int, change: Change, content: Pieces) -> None:
        if not fill(descriptor, content, change.model):
            self.disowned.append(change.path)


def _can_be_replaced(path: str, kind: int) -> bool:
    """False for a file that can only be written in place. Raises OSError if it cannot be written at all."""
    if kind != stat.S_IFREG:
        raise _conflict()
    if not os.access(path, os.W_OK):
        # A rename would get past the file's mode. This raises the right error, and lets the sandbox note it.
        os.close(os.open(path, os.O_WRONLY | os.O_NONBLOCK))
    # Where it is the sandbox that keeps the folder read-only, the sandbox makes the spare names.
    folder = os.path.dirname(path)
    return os.access(folder, os.W_OK | os.X_OK) or bool(os.statvfs(folder).f_flag & os.ST_RDONLY)


def _conflict() -> OSError:
    return OSError(errno.ESTALE, "it has changed")
