"""Checks on the paths and lists that a caller passes as options."""

import os
from collections.abc import Iterable

from turngate.errors import ConfigError

PathLike = str | os.PathLike[str]


def strings(option: str, given: PathLike | Iterable[PathLike] | None) -> list[str]:
    """One alone counts as a list of one, rather than as its letters."""
    try:
        items = [given] if isinstance(given, str | os.PathLike) else list(given or ())
        texts = [os.fsdecode(item) for item in items]
    except TypeError:
        raise ConfigError(f"{option} must be a list of strings or paths, not {given!r}") from None
    if any(not text or "\0" in text for text in texts):
        raise ConfigError(f"{option} holds an empty string or a NUL character")
    return texts


def folders(option: str, given: Iterable[PathLike], base: str = "") -> tuple[str, ...]:
    paths = tuple(os.path.realpath(os.path.join(base, os.path.expanduser(path))) for path in strings(option, given))
    for path in paths:
        if not os.path.isdir(path):
            raise ConfigError(f"{option}: {path} {'is not a folder' if os.path.exists(path) else 'does not exist'}")
    return paths


def folder(option: str, given: PathLike, base: str = "") -> str:
    return folders(option, [given], base)[0]
