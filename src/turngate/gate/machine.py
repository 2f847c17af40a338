"""Gathers the facts about this host that the policy is projected onto."""

import os
import sys
from collections.abc import Sequence

from turngate.config import places
from turngate.policy import defaults
from turngate.policy.filesystem import Machine, expand
from turngate.policy.paths import is_within
from turngate.policy.profiles import Entry, Profile, is_pattern


def describe_machine(protected: Sequence[str], hidden: Sequence[str], *, private_tmp: bool) -> Machine:
    home = places.home()
    tmpdir = os.environ.get("TMPDIR", "")
    tmpdir = os.path.realpath(tmpdir) if os.path.isabs(tmpdir) else ""
    return Machine(
        home=home,
        # A TMPDIR that holds the home folder would hand all of that over.
        tmpdir=tmpdir if tmpdir and not is_within(home, tmpdir) else None,
        private_tmp=private_tmp,
        hidden=(*_credentials(home), *own_state_folders(), *map(os.path.realpath, hidden)),
        caches=tuple(path for path in cache_folders(home) if not is_within(home, path)),
        protected=(*_python_environment(), places.config_folder(), *protected),
    )


def own_state_folders() -> tuple[str, ...]:
    return (places.state_folder(), places.spare_state_folder())


def cache_folders(home: str) -> dict[str, str | None]:
    """Each tool cache, and the variable that can move it."""
    folders = {}
    for usual, variable in defaults.TOOL_CACHES:
        moved = os.environ.get(variable or "", "")
        folders[os.path.realpath(moved if os.path.isabs(moved) else f"{home}/{usual}")] = variable
    return folders


def with_real_paths(profile: Profile, roots: Sequence[str], machine: Machine) -> Profile:
    """Follow the symlinks in a profile's own paths, except those that a command could have planted."""

    def real(entry: Entry) -> Entry:
        if entry.glob or entry.path.startswith(":"):
            return entry
        path = expand(entry.path, roots, machine)[0]
        planted = entry.access == "deny" or any(is_within(path, root) for root in roots)
        return entry._replace(path=path if planted else os.path.realpath(path))

    return profile._replace(entries=tuple(map(real, profile.entries)))


def deny_entries(path: str, cwd: str) -> list[Entry]:
    """A name such as `app/[id]` reads as a pattern that does not match it, so what is there by that name counts too."""
    entry = _deny_entry(path, cwd)
    literal = os.path.normpath(os.path.join(cwd, os.path.expanduser(path)))
    return [entry, Entry(literal, "deny")] if entry.glob and os.path.lexists(literal) else [entry]


def _deny_entry(path: str, cwd: str) -> Entry:
    """A relative path is taken from the working folder, and a relative pattern from each workspace root."""
    if path.startswith(("/", "~/", ":workspace_roots/")) or path == "~":
        return Entry(path, "deny", is_pattern(path))
    if is_pattern(path) and not path.startswith("../"):
        return Entry(f":workspace_roots/{os.path.normpath(path)}", "deny", glob=True)
    return Entry(os.path.normpath(os.path.join(cwd, path)), "deny", is_pattern(path))


def _credentials(home: str) -> list[str]:
    config = {f"{home}/.config", places.xdg_folder("XDG_CONFIG_HOME", ".config")}
    return [
        *(os.path.join(home, name) for name in defaults.HOME_CREDENTIALS),
        *(os.path.join(folder, name) for folder in config for name in defaults.CONFIG_CREDENTIALS),
        *(path for name in defaults.MIXED_SETTINGS if _holds_login(path := os.path.join(home, name))),
        *defaults.SYSTEM_CREDENTIALS,
    ]


def _holds_login(path: str) -> bool:
    try:
        with open(path, "rb") as file:
            text = file.read(1 << 20).lower()
    except OSError:
        return False
    return any(word in text for word in (b"_auth", b"_password", b"npmauth"))


def _python_environment() -> list[str]:
    """What the host process imports from. A command that could write there would run outside the sandbox."""
    package = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    prefixes = {os.path.realpath(prefix) for prefix in (sys.prefix, sys.base_prefix)}
    # The parts are named too, for an environment that is itself a workspace root.
    parts = [f"{prefix}/{part}" for prefix in prefixes for part in ("bin", "lib", "pyvenv.cfg")]
    installed = [path for path in sys.path if path.endswith(("site-packages", "dist-packages"))]
    return [*prefixes, *parts, *map(os.path.realpath, (package, *installed))]
