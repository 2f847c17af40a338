"""Reading the trail back."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from fcntl import LOCK_SH, LOCK_UN, flock

from turngate.errors import ConfigError
from turngate.gate.audit.files import VERSION, Entry, read_drafts, settle_drafts, trail_files

_SHAPE = {"id": str, "time": str, "cwd": str, "session_id": str, "status": str, "approvals": list}


def read_entries(folder: str, complain: Callable[[str], None]) -> Iterator[Entry]:
    """In the order in which the calls ended, and then those in flight, with the status `running` or `pending`."""
    try:
        with suppress(OSError):  # A copy that cannot be written is still worth reading.
            settle_drafts(folder)
        drafts = {entry["id"]: entry for entry in read_drafts(folder) if "id" in entry}
        for entry in _lines(folder, complain):
            drafts.pop(entry["id"], None)
            yield entry
    except OSError as error:
        raise ConfigError(f"the audit trail in {folder} cannot be read: {error.strerror}") from None
    for entry in drafts.values():
        yield {"status": "pending" if entry.get("open_question") else "running", **entry}


def _lines(folder: str, complain: Callable[[str], None]) -> Iterator[Entry]:
    with ExitStack() as stack:
        # Opened under the writers' lock, so that a rotation makes no file come twice or not at all.
        lock = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        stack.callback(os.close, lock)
        flock(lock, LOCK_SH)
        files = [stack.enter_context(open(path, "rb")) for path in trail_files(folder) if os.path.exists(path)]
        flock(lock, LOCK_UN)
        for file in reversed(files):
            for number, line in enumerate(file, 1):
                try:
                    yield from [_parsed(line)] if line.strip() else []
                except ValueError as error:
                    complain(f"{file.name}:{number}: skipped, as {error}")


def _parsed(line: bytes) -> Entry:
    try:
        entry = json.loads(line)
    except ValueError, RecursionError:
        raise ValueError("it is not JSON") from None
    version = entry.get("version") if isinstance(entry, dict) else None
    if version != VERSION:
        raise ValueError(f"it has format version {version!r}, and this turngate reads version {VERSION}")
    for name, kind in _SHAPE.items():
        if not isinstance(entry.get(name), kind):
            raise ValueError(f"its `{name}` is missing or damaged")
    return dict(entry)
