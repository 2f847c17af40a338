"""The host's side of `worker.py`: every read and write of a file tool or a patch goes through here."""

import errno
import os
from collections.abc import Collection, Sequence
from typing import NamedTuple

from turngate.errors import InputError
from turngate.gate.attempt import SandboxAttempt
from turngate.policy.access import COMPANION_SUFFIXES, AccessTable, without_companion_suffix
from turngate.policy.denials import Refusal
from turngate.policy.paths import child, parent
from turngate.text import printable
from turngate.tools.files.link import worker_in
from turngate.tools.files.worker import CONFLICT as CONFLICT
from turngate.tools.inputs import system_text

MOST_BYTES = 256 << 20
_LONGEST_PATH = 4095
# Not the lock or the journals, which would tell git or SQLite that the file is in use.
_SPARE_SUFFIXES = [suffix for suffix in COMPANION_SUFFIXES if suffix != ".lock" and not suffix.startswith("-")]
_MEANINGS = {
    CONFLICT: "conflict: it changed after it was read; read it again",
    "EINVAL": "it is not a regular file",
    "EILSEQ": "it is not UTF-8 text; ask for it as base64",
}


class Seen(NamedTuple):
    """One path, as the sandbox sees it."""

    name: str
    """With the symlinks among its folders followed."""
    real: str
    """With a symlink at its end followed too."""
    stamp: tuple[int, int, int] | None
    """The type, size and time of what is at `name`. None if nothing is."""
    error: str | None
    """The name of the errno that says why there is no content."""
    content: bytes | None
    missing_folder: Sequence[str]
    """The outermost folder above `real` that does not exist, if there is one."""

    @property
    def version(self) -> object:
        """What a `Change` of `name` expects to find."""
        return self.content if self.content is not None and self.name == self.real else self.stamp


class Change(NamedTuple):
    path: str
    content: bytes | None
    """None removes the file."""
    expected: object
    """A `Seen.version`, or `...` for whatever is there."""
    like: str | None = None
    """The file whose mode, owner and attributes it gets."""


class Failure(NamedTuple):
    path: str
    error: str
    stuck: Sequence[str] = ()
    """What was changed and could not be put back."""
    refusals: Sequence[Refusal] = ()


def located(what: str, given: object, cwd: str) -> str:
    """Absolute, but not resolved: only the sandbox knows where a symlink in its own /tmp leads."""
    if not (path := system_text(what, given)):
        raise InputError(f"{what} is empty")
    if len(path) > _LONGEST_PATH:
        raise InputError(f"{what} is longer than {_LONGEST_PATH} characters")
    return os.path.join(cwd, os.path.expanduser(path) if path == "~" or path.startswith("~/") else path)


def explain(path: str, error: str) -> str:
    return f"{printable(path)}: {_MEANINGS.get(error) or os.strerror(getattr(errno, error))}"


def look(attempt: SandboxAttempt, wanted: Sequence[tuple[str, int]]) -> list[Seen]:
    """`wanted` is each path, and the size up to which it is read."""
    with worker_in(attempt) as worker:
        return [Seen(*fields) for fields in worker.ask("look", wanted, MOST_BYTES)]


def commit(attempt: SandboxAttempt, changes: Sequence[Change]) -> Failure | None:
    with worker_in(attempt) as worker:
        table, paths = worker.survey.table if worker.survey else None, {change.path for change in changes}
        answer = worker.ask("commit", [(*change, _spare_names(change.path, table, paths)) for change in changes])
        return Failure(*answer)._replace(refusals=worker.finish()) if answer else None


def _spare_names(path: str, table: AccessTable | None, taken: Collection[str]) -> list[str]:
    """Where only the file is granted, and not its folder, the sandbox allows a few fixed names beside it."""
    stem = child(parent(path), f".turngate-{os.urandom(6).hex()}")
    if table is None or (table.can_write(stem) and path + _SPARE_SUFFIXES[0] not in table.rules):
        return [f"{stem}-new", f"{stem}-old"]
    if not table.can_read(parent(path)):
        return []
    granted = path if table.can_write(path + _SPARE_SUFFIXES[0]) else without_companion_suffix(path)
    return [name for suffix in _SPARE_SUFFIXES if (name := granted + suffix) not in taken and table.can_write(name)]
