"""State files: private, versioned JSON that several processes may change at once."""

import os
import sys
from collections.abc import Callable
from typing import Any

from turngate.config.places import state_folder
from turngate.errors import ConfigError


def state_path(name: str) -> str:
    """`name` is the file's name in the state folder; `.json` may be left off."""
    return os.path.join(state_folder(), name if name.endswith(".json") else f"{name}.json")


def read_state(name: str, version: int) -> dict[str, Any]:
    """What is stored, without its `version` key, or `{}` if nothing is. A damaged file is an error, and is kept."""
    path = state_path(name)
    try:
        with open(path, "rb") as file:
            data = file.read()
    except OSError as error:
        if not os.path.lexists(path):  # also under another user's HOME, which cannot be searched
            return {}
        raise ConfigError(f"{path}: cannot be read: {error.strerror}") from None
    import json

    try:
        state = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{path}: is damaged ({error}); repair or remove it") from None
    found = state.pop("version", None) if isinstance(state, dict) else None
    if found != version:
        raise ConfigError(f"{path}: has format version {found!r}, but this turngate reads version {version}")
    return dict(state)


def update_state(name: str, version: int, change: Callable[[dict[str, Any]], None]) -> None:
    """Let `change` alter the stored state in place, under a lock. Readers see the old file or the new, never a part."""
    if sys.platform == "win32":
        raise ConfigError("turngate cannot save answers or trust on native Windows; run it in WSL 2")
    import fcntl
    import json

    path = state_path(name)
    try:
        os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
        with open(f"{path}.lock", "ab", opener=_open_private) as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            state = read_state(name, version)
            change(state)
            _replace(path, json.dumps({"version": version, **state}, indent=1).encode() + b"\n")
    except OSError as error:
        raise ConfigError(f"{path}: cannot be written: {error.strerror}") from None


def _replace(path: str, data: bytes) -> None:
    # The lock makes one fixed name safe, and the next write replaces what a crash left there.
    draft = f"{path}.new"
    with open(draft, "wb", opener=_open_private) as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    os.replace(draft, path)


def _open_private(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NOFOLLOW, 0o600)
