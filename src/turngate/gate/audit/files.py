"""The trail on disk.

A call's line can be written only when the call ends, but an approval must be on disk before its action starts. So each
call in flight has a draft, which its process keeps locked. A draft that nobody has locked belongs to a process that
died, and whoever comes next turns it into that call's line.
"""

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import suppress
from time import time
from typing import Any

VERSION = 1
ROTATE_AT_BYTES = 16 << 20
FILES_KEPT = 5
_DRAFTS = "drafts"
_EMPTY_DRAFT_SECONDS = 3600

Entry = dict[str, Any]
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False, allow_nan=False).encode


def trail_files(folder: str) -> list[str]:
    """Newest first. They need not all exist."""
    return [f"{folder}/trail.jsonl", *(f"{folder}/trail.{age}.jsonl" for age in range(1, FILES_KEPT))]


def make_folder(folder: str) -> None:
    drafts = f"{folder}/{_DRAFTS}"
    if not os.path.isdir(drafts):
        for level in (os.path.dirname(folder), folder, drafts):
            os.makedirs(level, mode=0o700, exist_ok=True)
    if os.stat(drafts).st_uid != os.geteuid():
        raise PermissionError(13, "it belongs to another user")


class Draft:
    """What is known of a call so far, as lines of which the later ones update the earlier."""

    def __init__(self, folder: str, entry_id: str) -> None:
        self._path = f"{folder}/{_DRAFTS}/{entry_id}"
        try:
            self._descriptor = _open_private(self._path)
        except FileNotFoundError:  # The user cleared the trail.
            make_folder(folder)
            self._descriptor = _open_private(self._path)
        fcntl.flock(self._descriptor, fcntl.LOCK_EX)

    def update(self, fields: Entry, *, durable: bool) -> None:
        _append_line(self._descriptor, fields)
        if durable:
            os.fsync(self._descriptor)
            _sync_folder(os.path.dirname(self._path))

    def remove(self) -> None:
        with suppress(FileNotFoundError):
            os.unlink(self._path)

    def close(self) -> None:
        os.close(self._descriptor)


def check_appendable(folder: str) -> None:
    os.close(_open_private(f"{folder}/trail.jsonl"))


def append(folder: str, entry: Entry, *, durable: bool) -> None:
    lock = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        descriptor = _open_private(f"{folder}/trail.jsonl")
        try:
            size = _append_line(descriptor, entry)
            if durable:
                os.fsync(descriptor)
                os.fsync(lock)
        finally:
            os.close(descriptor)
        if size >= ROTATE_AT_BYTES:
            _rotate(folder)
    finally:
        os.close(lock)


def settle_drafts(folder: str) -> None:
    """Give a line to each call whose process died."""
    for name in os.listdir(f"{folder}/{_DRAFTS}"):
        path = f"{folder}/{_DRAFTS}/{name}"
        with suppress(FileNotFoundError, BlockingIOError), open(path, "rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            status = os.fstat(file.fileno())
            # An empty one may be so new that its process has yet to lock it.
            if not status.st_nlink or (not status.st_size and time() - status.st_mtime < _EMPTY_DRAFT_SECONDS):
                continue
            entry = _merged(file.read())
            if "id" in entry and not _has_line(folder, entry["id"]):
                append(folder, {**entry, "status": entry.get("status", "interrupted")}, durable=True)
            os.unlink(path)


def read_drafts(folder: str) -> Iterator[Entry]:
    for name in os.listdir(f"{folder}/{_DRAFTS}"):
        with suppress(FileNotFoundError), open(f"{folder}/{_DRAFTS}/{name}", "rb") as file:
            if entry := _merged(file.read()):
                yield entry


def _merged(lines: bytes) -> Entry:
    entry: Entry = {}
    for line in lines.splitlines():
        with suppress(ValueError, TypeError):  # A line that a crash cut short.
            entry.update(json.loads(line))
    return entry


def _has_line(folder: str, entry_id: str) -> bool:
    """It has, if its process died between writing the line and removing the draft."""
    start = _encode({"version": VERSION, "id": entry_id})[:-1].encode()
    for path in trail_files(folder):
        with suppress(FileNotFoundError), open(path, "rb") as file:
            if any(line.startswith(start) and _merged(line) for line in file):
                return True
    return False


def _append_line(descriptor: int, fields: Entry) -> int:
    """The whole line or none of it. Gives the file's new size."""
    data = _encode(fields).encode() + b"\n"
    size = os.lseek(descriptor, 0, os.SEEK_END)
    if size and os.pread(descriptor, 1, size - 1) != b"\n":
        data = b"\n" + data
    try:
        written = 0
        while written < len(data):
            written += os.write(descriptor, data[written:])
    except OSError:
        os.ftruncate(descriptor, size)
        raise
    return size + written


def _rotate(folder: str) -> None:
    paths = trail_files(folder)
    for age in range(len(paths) - 1, 0, -1):
        with suppress(FileNotFoundError):
            os.replace(paths[age - 1], paths[age])


def _open_private(path: str) -> int:
    return os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND | os.O_NOFOLLOW, 0o600)


def _sync_folder(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
