"""From a survey to the rules about files. Seatbelt judges by path, so a guard must also be kept from moving."""

import os
import stat
from collections.abc import Iterator

from turngate.policy.access import (
    DENY,
    GIT,
    GIT_CODE_NAMES,
    GIT_DATA_FOLDERS,
    HIDDEN,
    PRIVATE,
    READABLE,
    WRITABLE,
    WRITE,
    AccessTable,
)
from turngate.policy.paths import lineage, parent
from turngate.sandbox.git import is_git_folder
from turngate.sandbox.macos.patterns import AND_BELOW, glob_regex, in_any_case, inside
from turngate.sandbox.macos.sbpl import ProfileWriter, all_of
from turngate.sandbox.survey import Survey

# A clone reads its source, and a hard link would make its source writable under another name.
READS = "file-read* file-map-executable file-clone"
WRITES = "file-write* file-link file-ioctl"
_OPEN_TO_WRITES = (*WRITABLE, GIT)
_HOLD_GIT_FOLDERS = ("modules", "worktrees")


def write_file_rules(out: ProfileWriter, survey: Survey) -> None:
    table = survey.table
    # The patterns' own rules cover their matches, of which there can be thousands.
    covered = {path for path in survey.matches if table.matches_glob(path)}
    listed = AccessTable({path: access for path, access in table.rules.items() if path not in covered})
    out.add("(deny file-map-executable file-clone file-link)")  # `deny default` leaves these open.
    for path in sorted(listed.rules, key=lambda path: path.split("/")):
        _write_rule(out, path, listed)
    out.deny(f"{READS} {WRITES}", (out.regex(glob_regex(glob)) for glob in table.globs))
    out.deny("file-clone", ["(vnode-type DIRECTORY)"])  # The copy would hold whatever is hidden inside.
    _pin(out, survey)
    _show_the_way(out, listed, survey)
    # A FIFO of the host's looks like one of the command's, except in a folder that is the session's own.
    own = [out.subpath(path) for path, access in table.rules.items() if access == PRIVATE]
    granted = [out.literal(path) for path in survey.policy.granted if survey.kinds.get(path) == stat.S_IFIFO]
    out.deny("file-write-data", [all_of("(vnode-type FIFO)", but=[out.subpath("/dev/fd"), *own, *granted])])


def _write_rule(out: ProfileWriter, path: str, table: AccessTable) -> None:
    """Only what differs from the rule above it, which has been written already."""
    access = table.rules[path]
    outer = table.rule_for(parent(path)) if path != "/" else None
    around = table.rules[outer] if outer else HIDDEN
    for operations, permitted in ((READS, READABLE), (WRITES, _OPEN_TO_WRITES)):
        if access in permitted and (around not in permitted or around == GIT):
            out.allow(operations, [out.subpath(path)])
        elif access not in permitted and around in permitted and outer:
            filters = [out.subpath(path)]
            if around in _OPEN_TO_WRITES or access == DENY:
                below = in_any_case(path[len(outer) :].lstrip("/"))
                filters.append(out.regex(inside(outer) + below + AND_BELOW))
            out.deny(operations, filters)
    if access == GIT:
        _guard_git_code(out, path)


def _guard_git_code(out: ProfileWriter, folder: str) -> None:
    names = "|".join(map(in_any_case, sorted(GIT_CODE_NAMES)))
    code = out.regex(f"{inside(folder)}(.*/)?({names})({in_any_case('.lock')})?{AND_BELOW}")
    out.deny(WRITES, [all_of(code, but=(out.subpath(f"{folder}/{name}") for name in GIT_DATA_FOLDERS))])


def _pin(out: ProfileWriter, survey: Survey) -> None:
    table = survey.table
    guards = {path: access for path, access in table.rules.items() if access not in WRITABLE}
    fixed = {*survey.links, *(top for top, _, _ in table.globs), *survey.policy.roots}
    fixed |= {path for path, access in table.rules.items() if access in (GIT, PRIVATE)}
    pins = {above for path in (*fixed, *map(parent, guards)) for above in lineage(path)}
    out.deny("file-write-unlink", (out.literal(path) for path in sorted(pins) if table.can_write(path)))
    # A folder made elsewhere could be moved into the place of a missing one, with the guarded name inside.
    missing = {above for path, access in guards.items() if access != HIDDEN for above in lineage(path)[1:]}
    absent = (path for path in sorted(missing) if table.can_write(path) and not os.path.lexists(path))
    out.deny("file-write-create", (out.regex(f"^{in_any_case(path)}$") for path in absent))
    for path, access in table.rules.items():
        if access == GIT:
            out.deny("file-write-create file-write-unlink", _inner_git_folders(out, path, table))


def _inner_git_folders(out: ProfileWriter, folder: str, table: AccessTable) -> Iterator[str]:
    """Those of submodules and worktrees can be neither made nor moved, as their settings would come along."""
    inner = [found for name in _HOLD_GIT_FOLDERS for found in _git_folders_in(f"{folder}/{name}")]
    region = out.regex(f"{inside(folder)}({'|'.join(map(in_any_case, _HOLD_GIT_FOLDERS))}){AND_BELOW}")
    granted = [path for path, access in table.rules.items() if access == WRITE and path.startswith(f"{folder}/")]
    open_parts = [*(out.regex(f"{inside(path)}.+") for path in inner), *map(out.subpath, granted)]
    yield all_of(region, "(require-any (vnode-type DIRECTORY) (vnode-type SYMLINK))", but=open_parts)
    for path in inner:
        yield from _inner_git_folders(out, path, table)


def _git_folders_in(top: str) -> Iterator[str]:
    for folder, subfolders, _ in os.walk(top):
        if is_git_folder(folder):
            subfolders.clear()
            yield folder


def _show_the_way(out: ProfileWriter, table: AccessTable, survey: Survey) -> None:
    """`realpath` and `ls -l` look at each folder above a readable path, and at each name in a readable folder."""
    readable = [path for path, access in table.rules.items() if access in READABLE]
    on_the_way = {above for path in readable for above in lineage(path)} | survey.links.keys()
    listed = {path for path in table.rules if survey.kinds.get(path) and table.can_read(parent(path))}
    unreadable = (path for path in sorted(on_the_way | listed) if not table.can_read(path))
    out.allow("file-read-metadata", map(out.literal, unreadable))
