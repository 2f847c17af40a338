"""Fits a policy to a Mac, which has no mounts to give a command its own /tmp or its own view of a cache."""

import os
import sys
from collections.abc import Mapping
from functools import cache

from turngate.policy.access import CACHE, DENY, HIDDEN, PRIVATE, READ, AccessTable
from turngate.policy.filesystem import FileSystemPolicy
from turngate.policy.paths import name_of
from turngate.sandbox import scratch
from turngate.sandbox.interface import Places

# What `:minimal` lacks for a program to start here.
_SYSTEM_PATHS = (
    *("/System/Library", "/System/Cryptexes", "/System/Volumes/Preboot/Cryptexes", "/Library/Apple"),
    *("/Library/Developer", "/private/var/db/dyld", "/private/var/db/timezone", "/private/var/select"),
)
# On a Mac these tools keep their caches in ~/Library/Caches, whatever XDG_CACHE_HOME says.
_LIBRARY_CACHES = ("PIP_CACHE_DIR", "GOCACHE", "YARN_CACHE_FOLDER", "CLANG_MODULE_CACHE_PATH")


class OwnPlaces:
    """A session's temporary folder and tool caches. Each is made on first need."""

    def __init__(self, places: Places) -> None:
        self._places = places
        self._session: str | None = None
        self._slots: dict[str, str] = {}
        self._locks: list[int] = []

    def fit(
        self, policy: FileSystemPolicy, workspace: str, *, for_python: bool
    ) -> tuple[FileSystemPolicy, dict[str, str]]:
        """The policy in real paths, and the variables that lead tools to the session's own places."""
        given = dict(policy.rules)
        variables: dict[str, str] = {}
        rules = _with_real_paths(given)
        if given.get("/tmp") == PRIVATE:
            rules[tmp := self._temporary_folder()] = PRIVATE
            variables |= dict.fromkeys(("TMPDIR", "TMP", "TEMP"), tmp) | {"TMPPREFIX": f"{tmp}/zsh"}
        if CACHE in given.values():
            rules[own := self._cache_folder(workspace)] = PRIVATE
            variables |= {variable: f"{own}/{variable.lower()}" for variable in _LIBRARY_CACHES}
            for path, variable in self._places.cache_variables.items():
                if variable and given.get(path) == CACHE:
                    variables[variable] = f"{own}/{name_of(path).lstrip('.')}"
                    os.makedirs(variables[variable], exist_ok=True)
        table = AccessTable(rules, policy.globs)
        needed = [*(_SYSTEM_PATHS if table.can_read("/usr") else ()), *(_interpreter() if for_python else ())]
        rules.update({path: READ for path in needed if table.access(path) == HIDDEN})
        globs = {(top, *glob[1:]): None for glob in policy.globs for top in (glob[0], os.path.realpath(glob[0]))}
        fitted = FileSystemPolicy(
            tuple(sorted(rules.items())), tuple(globs), tuple(map(_real, policy.granted)), policy.roots
        )
        return fitted, variables

    def close(self) -> None:
        if self._session:
            scratch.remove_tree(self._session)
        while self._locks:
            os.close(self._locks.pop())

    def _temporary_folder(self) -> str:
        if self._session is None:
            # The spare state folder first, and a short name: the path of a socket in here must fit 104 bytes.
            state = os.path.realpath(scratch.usable_state_folder(self._places.state_folders[::-1]))
            scratch.sweep_sessions(state)
            os.makedirs(session := f"{state}/sessions/{os.urandom(4).hex()}", 0o700)
            if (lock := scratch.try_lock(session)) is not None:
                self._locks.append(lock)
            os.mkdir(f"{session}/tmp", 0o700)
            self._session = session
        return f"{self._session}/tmp"

    def _cache_folder(self, workspace: str) -> str:
        if workspace not in self._slots:
            state = os.path.realpath(scratch.usable_state_folder(self._places.state_folders))
            self._slots[workspace], lock = scratch.take_cache_slot(state, workspace)
            self._locks.append(lock)
        return f"{self._slots[workspace]}/own"


def _with_real_paths(given: Mapping[str, str]) -> dict[str, str]:
    """The host's caches become read-only. Its /tmp and devices get no rule here."""
    rules: dict[str, str] = {}
    for path, access in given.items():
        real = _real(path)
        if access != PRIVATE and rules.get(real) != DENY and (real == path or real not in given or access == DENY):
            rules[real] = READ if access == CACHE else access
    return rules


def _real(path: str) -> str:
    """/tmp, /var and /etc are symlinks into /private. The survey would take them for planted ones."""
    name, slash, rest = path[1:].partition("/")
    return _real_top(name) + slash + rest if name in ("tmp", "var", "etc") else path


@cache
def _real_top(name: str) -> str:
    return os.path.realpath(f"/{name}")


def _interpreter() -> tuple[str, str]:
    return os.path.realpath(sys.base_prefix), os.path.realpath(sys.executable)
