"""Everything that a cell is told when it is built. This runs in the host."""

import os
import stat
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from turngate.policy.access import CACHE, GIT, PRIVATE, READ, WRITE, AccessTable, is_among_devices
from turngate.policy.paths import name_of
from turngate.sandbox import scratch
from turngate.sandbox.interface import Confinement, Places
from turngate.sandbox.linux import mounts
from turngate.sandbox.linux.features import INSIDE_VARIABLE, lacking
from turngate.sandbox.linux.layout import lay_out
from turngate.sandbox.survey import Survey

if TYPE_CHECKING:
    from turngate.sandbox.linux.bare.cover import Cover

_TEMPORARY_VARIABLES = ("TMPDIR", "TMP", "TEMP")
# Cargo keeps its settings beside its cache, so they must follow when the cache is moved.
_SETTINGS_IN_CACHES = {"CARGO_HOME": "config.toml"}


class Planner:
    """For one cell."""

    def __init__(
        self,
        confinement: Confinement,
        survey: Survey,
        variables: Mapping[str, str],
        places: Places,
        session: str,
        take_slot: Callable[[], str],
    ) -> None:
        self._confinement = confinement
        self._survey = survey
        self._places = places
        self._session = session
        self._rules = dict(survey.table.rules)
        self._variables = {**variables, INSIDE_VARIABLE: "1"}
        self._slot = take_slot() if CACHE in self._rules.values() else ""
        if os.geteuid() == 0:
            # As root, tar restores owners, which takes a capability.
            self._variables["TAR_OPTIONS"] = f"--no-same-owner {variables.get('TAR_OPTIONS', '')}".strip()

    def with_namespaces(self) -> dict[str, Any]:
        survey, rules = self._survey, self._rules
        own = {"/dev/shm": f"{self._session}/memory/shm"}
        if rules.get("/tmp") == PRIVATE:
            own["/tmp"] = f"{self._session}/tmp"
            self._variables.update({name: "/tmp" for name in _TEMPORARY_VARIABLES if name in self._variables})
        if moved := self._move_caches(lambda path: survey.is_folder(path) and f"overlay:{path}" not in lacking):
            own[moved], rules[moved] = moved, CACHE
        steps, pins, special_files = lay_out(survey, rules, own)
        for path in survey.matches:
            del rules[path]  # The patterns speak for these, and the pins for the folders above them.
        delegated = (
            access == GIT or (access == WRITE and not survey.is_folder(path)) for path, access in rules.items()
        )
        overlays = {
            path: f"{self._slot}/{scratch.folder_name(path)}" for kind, path, _ in steps if kind == mounts.OVERLAY
        }
        return self._plan(
            steps=[(kind, path, overlays.get(path, source)) for kind, path, source in steps],
            pins=pins,
            special_files=special_files,
            stores=own | {path: f"{store}/upper" for path, store in overlays.items()},
            answers_access=any(delegated),
        )

    def without_namespaces(self) -> tuple[dict[str, Any], Cover]:
        from turngate.sandbox.linux.bare.cover import Cover

        survey, rules = self._survey, self._rules
        if rules.get("/tmp") == PRIVATE:
            rules[own_tmp := f"{self._session}/tmp"] = WRITE
            self._variables.update(dict.fromkeys(_TEMPORARY_VARIABLES, own_tmp))
        if moved := self._move_caches(lambda _: False):
            rules[moved] = WRITE
        rules.update({link: READ for link in survey.links if survey.table.access(link) == WRITE})
        # The C library would otherwise send two look-ups in one call, which the listener does not make for it.
        self._variables["RES_OPTIONS"] = "single-request attempts:1"
        devices = [
            path
            for path, access in rules.items()
            if access == WRITE and (survey.kinds.get(path) in (stat.S_IFCHR, stat.S_IFBLK) or is_among_devices(path))
        ]
        cover = Cover(survey, AccessTable(rules, survey.table.globs))
        return self._plan(
            readable=cover.paths, has_foreign_root=any(map(_is_foreign, survey.policy.roots)), devices=devices
        ), cover

    def _plan(self, **particular: object) -> dict[str, Any]:
        return {
            "rules": self._rules,
            "globs": self._survey.table.globs,
            "granted": [path for path in self._confinement.files.granted if self._rules.get(path) in (WRITE, GIT)],
            "variables": self._variables,
            "open_network": self._confinement.network.unrestricted,
            **particular,
        }

    def _move_caches(self, can_overlay: Callable[[str], bool]) -> str | None:
        """Point tools at a folder of the workspace's own for each cache that has no overlay, and give that folder.

        A cache that the host does not have is one of those, since making it would litter the home folder.
        """
        own = None
        for path, variable in self._places.cache_variables.items():
            if self._rules.get(path) == CACHE and not can_overlay(path):
                self._rules[path] = READ
                if variable:
                    own = f"{self._slot}/own"
                    self._variables[variable] = _prepare_cache(own, path, _SETTINGS_IN_CACHES.get(variable))
        return own


def _is_foreign(root: str) -> bool:
    return os.path.exists(root) and os.stat(root).st_uid != os.geteuid()


def _prepare_cache(own: str, cache: str, settings: str | None) -> str:
    """Commands write in there, so no symlink is followed."""
    path = f"{own}/{name_of(cache).lstrip('.')}"
    try:
        os.mkdir(path)
        if settings and os.path.exists(f"{cache}/{settings}"):
            folder = os.open(path, os.O_PATH | os.O_NOFOLLOW | os.O_DIRECTORY)
            try:
                os.symlink(f"{cache}/{settings}", settings, dir_fd=folder)
            finally:
                os.close(folder)
    except FileExistsError, NotADirectoryError:
        pass
    return path
