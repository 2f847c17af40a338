"""A project's files count only while they are what the user saw when trusting them."""

import hashlib
import os
from collections.abc import Iterator
from typing import Any, NamedTuple

from turngate.config.document import parse_toml
from turngate.config.hook_files import hooks_table, read_hooks
from turngate.config.hook_scripts import in_agent_folder, looks_like_code, place_hook, repository_of
from turngate.config.layers import Layer, folder_layer
from turngate.config.load import PROJECT_FOLDER
from turngate.config.store import read_state, update_state
from turngate.errors import ConfigError
from turngate.policy.paths import is_within

_STATE = ("trust", 1)
ABSENT = "absent"


class Project(NamedTuple):
    root: str
    layer: Layer
    pins: dict[str, str]
    """The fingerprint of each file that decides or runs, by its path from the root."""

    @property
    def script_pins(self) -> tuple[tuple[str, str], ...]:
        """The pins, by absolute path, of what is run later. The rest was read just now."""
        read = {source.path for source in self.layer.sources}
        pins = ((os.path.normpath(os.path.join(self.root, path)), pin) for path, pin in self.pins.items())
        return tuple((path, pin) for path, pin in pins if path not in read)

    def changes_since(self, pins: dict[str, str]) -> list[str]:
        return sorted(path for path in {*pins, *self.pins} if pins.get(path) != self.pins.get(path))


def read_project(root: str) -> Project:
    layer = folder_layer("project", os.path.join(root, PROJECT_FOLDER))
    pins = {path: fingerprint(path, root) for path in _scripts(root, layer)}
    pins.update((source.path, hashlib.sha256(source.text.encode()).hexdigest()) for source in layer.sources)
    return Project(root, layer, {os.path.relpath(path, root): pin for path, pin in pins.items()})


def fingerprint(path: str, root: str) -> str:
    real = os.path.realpath(path)
    if not is_within(real, repository_of(root)):  # such as a virtual environment's link to the system's Python
        return f"link to {real}"
    if not os.path.isfile(real):
        return ABSENT
    try:
        with open(real, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise ConfigError(f"{path}: cannot be read: {error.strerror}") from None


def trusted_projects() -> dict[str, dict[str, str]]:
    """The pins of each trusted project, by its root."""
    return dict(read_state(*_STATE).get("projects", {}))


def trust(project: Project) -> None:
    update_state(*_STATE, lambda state: state.setdefault("projects", {}).update({project.root: project.pins}))


def revoke(root: str) -> None:
    def remove(state: dict[str, Any]) -> None:
        state.get("projects", {}).pop(root, None)

    update_state(*_STATE, remove)


def check_trust(root: str, pins: dict[str, str] | None) -> Project | str:
    """The project if it is as it was trusted, or else why not. The files of one that never was are not even read."""
    if pins is None:
        return "it is not trusted"
    try:
        project = read_project(root)
    except ConfigError as error:
        return f"it changed since it was trusted ({error})"
    changes = project.changes_since(pins)
    return f"{', '.join(changes[:5])} changed since it was trusted" if changes else project


def _scripts(root: str, layer: Layer) -> list[str]:
    tables = (hooks_table(layer.hooks), parse_toml(layer.config).get("hooks"))
    placed = [place_hook(hook, root) for table in tables for _, hook in read_hooks(table, [])]
    named = [path for _, scripts in placed for path in scripts]
    # A script may load the code that lies beside it.
    homes = {folder for hook, _ in placed for folder in hook.import_folders if in_agent_folder(folder, root)}
    beside = [path for folder in sorted(homes) for path in _code_below(folder)]
    top = repository_of(root)  # a pull can change any file of the checkout
    return [path for path in (*named, *beside) if is_within(path, top) or is_within(os.path.realpath(path), top)]


def _code_below(top: str) -> Iterator[str]:
    for folder, subfolders, names in os.walk(top):
        if ".git" in names:  # a worktree, which agents keep in their folder
            subfolders.clear()
        else:
            yield from filter(looks_like_code, (os.path.join(folder, name) for name in names))
