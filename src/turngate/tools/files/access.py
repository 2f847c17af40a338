"""The host's side of the worker: every read and write of a file tool or a patch goes through here."""

import errno
import os
from collections.abc import Collection, Sequence
from io import BytesIO
from typing import Any, NamedTuple

from turngate.errors import InputError, SandboxError
from turngate.gate.attempt import SandboxAttempt
from turngate.gate.inputs import system_text
from turngate.policy.access import COMPANION_SUFFIXES, AccessTable, without_companion_suffix
from turngate.policy.denials import Refusal
from turngate.policy.limits import Limits
from turngate.policy.paths import child, lineage, parent
from turngate.text import printable
from turngate.tools.files.content import Cargo, Content
from turngate.tools.files.interruption import uninterrupted
from turngate.tools.files.link import Link, worker_in

CONFLICT = "ESTALE"
MOST_BYTES = 256 << 20
_LONGEST_PATH = 4095
_MOST_THREADS = 8
# Not the lock or the journals, which would tell git or SQLite that the file is in use.
_SPARE_SUFFIXES = [suffix for suffix in COMPANION_SUFFIXES if suffix != ".lock" and not suffix.startswith("-")]
_OWNER_LOST = "The owner, group or access list of these files could not be kept: {}. Tell the user."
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
    stamp: tuple[int, int, int, int] | None
    """The type, size, time and inode of what is at `name`. None if nothing is."""
    error: str | None
    """The name of the errno that says why there is no content."""
    missing_folder: Sequence[str]
    """The outermost folder above `real` that does not exist, if there is one."""
    content: bytes | None = None

    @property
    def version(self) -> object:
        """What a `Change` of `name` expects to find."""
        return self.content if self.content is not None and self.name == self.real else self.stamp


class Change(NamedTuple):
    path: str
    content: Content | None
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
        worker.send("look", wanted, MOST_BYTES)
        return [_receive_seen(worker) for _ in wanted]


def commit(attempt: SandboxAttempt, changes: Sequence[Change]) -> Failure | None:
    changes = _in_safe_order(changes, granted=set(attempt.permissions.write))
    with worker_in(attempt) as worker:
        table, paths = worker.survey.table if worker.survey else None, {change.path for change in changes}
        cargo = Cargo()
        packed = [(*_packed(change, cargo), _spare_names(change.path, table, paths)) for change in changes]
        last_load = _load_all_but_the_last(worker, cargo)
        attempt.call.stop_if_cancelled()
        with uninterrupted(attempt.call.gate):
            worker.send("commit", last_load, packed, _most_threads(attempt.call.gate.limits))
            try:
                failure, disowned = worker.receive()
            except SandboxError as error:
                raise SandboxError(f"{error}; some of the files may have been changed, so read them again") from None
        if disowned:
            attempt.call.result.notes.append(_OWNER_LOST.format(printable(", ".join(disowned))))
        return Failure(*failure)._replace(refusals=worker.finish()) if failure else None


def _receive_seen(worker: Link) -> Seen:
    content = BytesIO()
    while isinstance(part := worker.receive(), bytes):
        content.write(part)
    seen = Seen(*part)
    return seen if seen.error else seen._replace(content=content.getvalue())


def _in_safe_order(changes: Sequence[Change], granted: set[str]) -> list[Change]:
    """A move's target comes before any removal, so that a kill loses nothing.

    What took a grant comes last. It may be git's settings, and then the sandbox closes the new hooks folder at once.
    """

    def rank(change: Change) -> tuple[bool, bool]:
        took_a_grant = bool(granted) and not granted.isdisjoint(lineage(change.path))
        return took_a_grant and change.like in (None, change.path), change.content is None

    return sorted(changes, key=rank)


def _packed(change: Change, cargo: Cargo) -> tuple[Any, ...]:
    path, content, expected, like = change
    expected = cargo.add(expected) if isinstance(expected, bytes) else expected
    return path, content and cargo.add_content(content), expected, like


def _load_all_but_the_last(worker: Link, cargo: Cargo) -> bytearray:
    """The last goes with the commit, so that a small change takes one exchange."""
    loads = cargo.loads()
    load = next(loads)
    for following in loads:
        worker.send("load", load)
        worker.receive()  # Or all that the pipe has no room for would pile up here.
        load = following
    return load


def _most_threads(limits: Limits) -> int:
    """Threads count towards the cap on processes, and reaching that would end the worker."""
    return min(_MOST_THREADS, limits.processes // 4) if limits.processes else _MOST_THREADS


def _spare_names(path: str, table: AccessTable | None, taken: Collection[str]) -> list[str]:
    """Where only the file is granted, and not its folder, the sandbox allows a few fixed names beside it."""
    stem = child(parent(path), f".turngate-{os.urandom(6).hex()}")
    if table is None or (table.can_write(stem) and path + _SPARE_SUFFIXES[0] not in table.rules):
        return [f"{stem}-new", f"{stem}-old"]
    if not table.can_read(parent(path)):
        return []
    granted = path if table.can_write(path + _SPARE_SUFFIXES[0]) else without_companion_suffix(path)
    return [name for suffix in _SPARE_SUFFIXES if (name := granted + suffix) not in taken and table.can_write(name)]
