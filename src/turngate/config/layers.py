"""The files of one layer, each read once, so that what is checked for trust is what is used."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from turngate.errors import ConfigError

MAX_FILE_BYTES = 4 << 20


class Source(NamedTuple):
    path: str
    text: str


class Layer(NamedTuple):
    kind: str
    """`system`, `user`, `project` or `given`."""
    folder: str | None
    config: Source | None
    hooks: Source | None
    rules: tuple[Source, ...]
    requirements: Source | None = None

    @property
    def sources(self) -> list[Source]:
        return [source for source in (self.requirements, self.config, self.hooks, *self.rules) if source]


def folder_layer(kind: str, folder: str) -> Layer:
    names = _listing(folder)

    def read(name: str) -> Source | None:
        return _read_regular(os.path.join(folder, name)) if name in names else None

    rules_folder = os.path.join(folder, "rules")
    # An editor's lock or a copy's sidecar (`.#a.rules`, `._a.rules`) is no rules file.
    rules = [name for name in _listing(rules_folder) if name.endswith(".rules") and not name.startswith(".")]
    return Layer(
        kind,
        folder,
        read("config.toml"),
        read("hooks.json"),
        tuple(_read_regular(os.path.join(rules_folder, name)) for name in rules),
        read("requirements.toml") if kind == "system" else None,
    )


def given_layer(config: str | None, rules: Sequence[str], hooks: str | None) -> Layer:
    return Layer(
        "given",
        None,
        None if config is None else _read(config),
        None if hooks is None else _read(hooks),
        tuple(_read(path) for path in rules),
    )


def _listing(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except OSError as error:
        if not os.path.lexists(folder):
            return []
        raise ConfigError(f"{folder}: cannot be read: {error.strerror}") from None


def _read_regular(path: str) -> Source:
    """A file that was found, not named, must not be a pipe or a device, on which the read would wait."""
    if not os.path.isfile(path):
        raise ConfigError(f"{path}: is not a regular file, or is a link to nothing")
    return _read(path)


def _read(path: str) -> Source:
    path = os.path.abspath(os.path.expanduser(path))
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise ConfigError(f"{path}: is larger than {MAX_FILE_BYTES >> 20} MiB")
        return Source(path, data.decode("utf-8-sig"))
    except OSError as error:
        raise ConfigError(f"{path}: cannot be read: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ConfigError(f"{path}:{line}: is not UTF-8 text; save the file as UTF-8") from None
