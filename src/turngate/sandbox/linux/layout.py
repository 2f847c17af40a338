"""From a survey to the mounts of one cell. Pure: the cell carries the steps out."""

import stat
from collections.abc import Mapping
from typing import NamedTuple

from turngate.policy.access import (
    CACHE,
    DENY,
    GIT,
    GIT_BULK_FOLDERS,
    HIDDEN,
    PRIVATE,
    READ,
    WRITE,
    AccessTable,
    is_among_devices,
)
from turngate.policy.defaults import OWN_DEVICES
from turngate.policy.paths import is_within, lineage, name_of, parent
from turngate.sandbox.linux.mounts import DEVICE, EMPTY, LINK, MASK, OVERLAY, OWN, READ_ONLY, WRITABLE
from turngate.sandbox.survey import Survey

Step = tuple[str, str, str]
"""Kind, path in the cell, and source."""

_SHOWS_THE_HOST = (READ_ONLY, WRITABLE, OVERLAY)


class Layout(NamedTuple):
    steps: list[Step]
    pins: list[str]
    """Paths of the host that must be neither renamed nor removed, as a guard below them would go along."""
    special_files: list[str]
    """Granted FIFOs, which Landlock has to be told of."""


def lay_out(survey: Survey, rules: Mapping[str, str], own: Mapping[str, str]) -> Layout:
    """`own` maps each folder that the session has its own copy of to where that copy is."""
    mounts = AccessTable({})
    steps: list[Step] = []
    wanted = {"/": HIDDEN, **rules}
    for path, access in list(wanted.items()):
        if access == GIT:
            wanted.update({data: WRITE for name in GIT_BULK_FOLDERS if (data := f"{path}/{name}") not in wanted})
    for path in sorted(wanted.keys() | survey.links.keys() | own.keys(), key=lambda path: path.split("/")):
        over = mounts.access(path) if mounts.rules else EMPTY
        step = (OWN, path, own[path]) if path in own else _step(path, wanted.get(path), over, survey)
        if step:
            steps.append(step)
            if step[0] != LINK:
                mounts.rules[path] = step[0]
    with_children = {mounts.rule_for(parent(path)) for _, path, _ in steps if path != "/"}
    steps = [(EMPTY if kind == MASK and path in with_children else kind, path, source) for kind, path, source in steps]
    fifos = [path for path, access in wanted.items() if access == WRITE and survey.kinds.get(path) == stat.S_IFIFO]
    return Layout(steps, _pins(survey, mounts, own), fifos)


def _step(path: str, access: str | None, over: str, survey: Survey) -> Step | None:
    """`over` is the kind of mount that the path lies in."""
    kind = survey.kinds.get(path)
    if path in ("/dev", "/proc") or path in OWN_DEVICES or access == PRIVATE:
        return (EMPTY, path, "") if path in ("/dev", "/proc") else None
    if kind == stat.S_IFLNK:
        return (LINK, path, survey.links[path]) if over in (EMPTY, MASK) and access == READ else None
    if kind is None or access is None:
        return None
    if access in (HIDDEN, DENY):
        return (EMPTY, path, "") if path == "/" else (MASK, path, "") if over in _SHOWS_THE_HOST else None
    if kind in (stat.S_IFCHR, stat.S_IFBLK) or is_among_devices(path):
        return (DEVICE, path, access)
    return _host_step(path, access, over, is_folder=kind == stat.S_IFDIR)


def _host_step(path: str, access: str, over: str, *, is_folder: bool) -> Step | None:
    if access == CACHE:
        return (OVERLAY, path, "") if is_folder else None
    # A granted file stays on a read-only mount and the listener writes it, since a mount could not be replaced.
    wanted = WRITABLE if access == WRITE and (is_folder or over in (WRITABLE, OVERLAY, OWN)) else READ_ONLY
    return None if wanted == over else (wanted, path, path)


def _pins(survey: Survey, mounts: AccessTable, own: Mapping[str, str]) -> list[str]:
    # Wherever its folder goes, a file that `**/name` matches is matched still.
    anywhere = all(len(names) == 2 and not names[0] and mounts.rules.get(top) for top, _, names in survey.table.globs)
    guards = [
        path
        for path, access in survey.table.rules.items()
        if (access not in (WRITE, PRIVATE) or path in mounts.rules) and not (anywhere and path in survey.matches)
    ]
    pins = set()
    for path in {above for guard in (*guards, *survey.links) for above in lineage(guard)}.difference(mounts.rules):
        mount = mounts.rule_for(path) or "/"
        # A file that a profile lets be written has the protected names below it, and carries nothing along.
        if mounts.rules[mount] == WRITABLE and survey.kinds.get(path) not in (None, stat.S_IFREG):
            pins.add(path)
        elif mount in own and name_of(path) and any(is_within(inner, path) for inner in mounts.rules):
            pins.add(own[mount] + path[len(mount) :])
    return sorted(pins, key=len, reverse=True)
