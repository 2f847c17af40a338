"""From refusals to the smallest grant that lets them succeed."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from turngate.policy import drafts, operations
from turngate.policy.access import (
    DENY,
    HIDDEN,
    PRIVATE,
    WRITE,
    AccessTable,
    git_code_path,
    whole_git_folder,
    without_companion_suffix,
)
from turngate.policy.defaults import HOME_HUBS, PROTECTED_NAMES, SYSTEM_FOLDERS, SYSTEM_TREES
from turngate.policy.denials import Refusal
from turngate.policy.hosts import is_closed
from turngate.policy.paths import is_within, lineage, name_of, parent
from turngate.policy.permissions import Permissions
from turngate.policy.profiles import NetworkPolicy

MOST_GRANTED_PATHS = 32
"""A person cannot judge a longer list. What is left over is asked for in the next round."""
PLACEHOLDER = ".keep"
"""No program loads this name. A grant of it lets the folders above it be made, and so opens nothing but those."""
_FILES_THAT_MEAN_A_FOLDER = 4
_STEM, _RANDOM_CHARACTERS = 2, 4
_ON_THE_TARGET_ALONE = (operations.MODIFY, operations.ATTRIBUTES, operations.REMOVE_FOLDER, operations.REMOVE_TREE)


class Surroundings(NamedTuple):
    """What the sandbox of the refused attempt looked like."""

    table: AccessTable
    home: str
    roots: tuple[str, ...]
    git_folders: Mapping[str, str]
    """Each git folder of a root, and the path whose grant opens it."""
    never_written: tuple[str, ...] = ()
    """turngate's own state and settings: who may write these may grant themselves anything."""
    network: NetworkPolicy = NetworkPolicy()
    script: str = ""
    """The text of its command."""


def smallest_grant(refusals: Sequence[Refusal], place: Surroundings, earlier: Permissions) -> Permissions:
    """What to add to `earlier`, the grant that the refused attempt already had."""
    read: set[str] = set()
    write: set[str] = set()
    connect: set[str] = set()
    for refusal in _without_companions(refusals):
        operation, target = refusal.operation, refusal.target
        if target.startswith("/") and place.table.access(target) == DENY:
            continue
        if operation == operations.READ:
            read.add(target)
        elif operation == operations.PROXY:
            connect.update(refusal.grant)
        elif operation == operations.UNIX_SOCKET or (
            operation == operations.TCP and not is_closed(place.network, target)
        ):
            connect.add(target)
        elif operation not in operations.CONNECTIONS and (path := path_to_write(operation, target, place, earlier)):
            write.update(_with_partner(path, place), _git_folders_taken_away(operation, target, place))
    write.update(path for refusal in refusals for path in refusal.followed_by if may_be_offered(path, place))
    return Permissions(
        _shortlist(read, earlier.read, place),
        _shortlist(_few_enough(write, place), earlier.write, place),
        sorted(connect.difference(earlier.connect))[:MOST_GRANTED_PATHS],
    )


def may_be_offered(path: str, place: Surroundings) -> bool:
    """For a path that no refusal has named."""
    return not (place.table.access(path) in (DENY, PRIVATE) or is_broad(path, place) or _is_sealed(path, place))


def past_shared_folders(refusals: Sequence[Refusal], place: Surroundings) -> list[Refusal]:
    """`mkdir -p ~/.config/pip` stops at a missing ~/.config, but a grant of the inner name makes both."""
    found = []
    for refusal in refusals:
        folder, later = refusal.target, refusal.followed_by
        if refusal.operation == operations.MAKE_FOLDER:
            inner = _names_inside(folder, later, place) if _is_shared(folder, place) else [folder]
            elsewhere = tuple(path for path in later if not is_within(path, folder))
            found += [Refusal(operations.MAKE_FOLDER, path, followed_by=elsewhere) for path in inner]
        else:
            found.append(refusal)
    return found


def _names_inside(folder: str, wanted: Sequence[str], place: Surroundings) -> list[str]:
    """By what the program was seen to want, or else by the script's text. With neither, the next round will tell."""
    names = {path[len(folder) + 1 :].partition("/")[0] for path in wanted if is_within(parent(path), folder)}
    if not names:
        spelled = re.escape(folder.removeprefix(place.home))
        names = set(re.findall(rf"""{spelled}/(\w[\w.-]*+)(?![^/\s"';&|)])""", place.script))
    paths = [f"{folder}/{name}" for name in sorted(names)[:MOST_GRANTED_PATHS] or [PLACEHOLDER]]
    return [
        inner for path in paths for inner in (_names_inside(path, wanted, place) if _is_shared(path, place) else [path])
    ]


def _is_shared(folder: str, place: Surroundings) -> bool:
    """A credential store is broad too, but is one program's own."""
    return is_broad(folder, place) and place.table.rules.get(folder) != HIDDEN and not _is_sealed(folder, place)


def _is_sealed(path: str, place: Surroundings) -> bool:
    return any(is_within(path, closed) for closed in ("/proc", "/sys", *place.never_written))


def _without_companions(refusals: Sequence[Refusal]) -> list[Refusal]:
    """A database's grant brings its journal, which as a new file would ask for the folder."""
    changed = {refusal.target for refusal in refusals if refusal.operation == operations.MODIFY}
    return [
        refusal
        for refusal in refusals
        if refusal.operation != operations.CREATE or without_companion_suffix(refusal.target) not in changed
    ]


def _with_partner(path: str, place: Surroundings) -> list[str]:
    """Git writes both pointers of a new worktree, and stops at the first."""
    is_pointer = name_of(path) == "gitdir" and any(is_within(path, f"{top}/worktrees") for top in place.git_folders)
    return [path, f"{parent(path)}/commondir"] if is_pointer else [path]


def _git_folders_taken_away(operation: str, target: str, place: Surroundings) -> list[str]:
    """The git grant alone would let half of one be removed."""
    tops = {*place.git_folders.values()}
    if operation == operations.MOVE_FOLDER:
        tops &= {target}
    elif operation != operations.REMOVE_TREE:
        return []
    return [path for top in tops if is_within(top, target) for path in whole_git_folder(top)]


def path_to_write(operation: str, target: str, place: Surroundings, earlier: Permissions) -> str | None:
    """The path whose grant lets one refused write succeed, if there is one that may be offered."""
    if _is_sealed(target, place):
        return None
    for folder in sorted(place.git_folders, key=len, reverse=True):
        if target != folder and is_within(target, folder):
            return git_code_path(target, folder) or place.git_folders[folder]
    if operation == operations.FIFO:
        return target
    path = _file_or_folder(operation, target, place, earlier)
    if path is None or place.table.access(path) == WRITE:
        return None
    # A folder that does not exist yet holds nothing, and what is to go in it cannot be made without it.
    return None if is_broad(path, place) and operation != operations.MAKE_FOLDER else path


def _file_or_folder(operation: str, target: str, place: Surroundings, earlier: Permissions) -> str | None:
    if operation in _ON_THE_TARGET_ALONE or place.table.rules.get(target, WRITE) != WRITE:
        return target
    folder = parent(target)
    is_new = operation in (operations.CREATE, operations.MAKE_FOLDER)
    may_be_random = is_new and name_of(target) not in place.script
    if not _may_widen_to(folder, place):
        # A draft's grant covers the next run's draft. For any other random name a second question is of no use.
        if may_be_random and _varies_an_earlier_name(target, earlier):
            return None
        return without_companion_suffix(target) if is_new else target
    is_random = may_be_random and (drafts.is_made_up(name_of(target)) or _varies_an_earlier_name(target, earlier))
    # A program that comes back for a second name in one folder will come back for a third.
    removes = operation == operations.REMOVE
    again = any(parent(path) == folder or (removes and is_within(path, folder)) for path in earlier.write)
    # In the session's own /tmp a granted file is a mount, which can be neither removed nor replaced.
    if place.table.access(folder) == PRIVATE and (removes or operation == operations.REPLACE):
        return folder
    return folder if again or is_random or operation in (operations.CREATE, operations.MOVE_FOLDER) else target


def _varies_an_earlier_name(target: str, earlier: Permissions) -> bool:
    """Whether the last round granted a name that differs from it only in a run of characters."""
    name = name_of(target)
    return any(
        len(other) == len(name)
        and other[:_STEM] == name[:_STEM]
        and sum(ours != theirs for ours, theirs in zip(name, other, strict=True)) >= _RANDOM_CHARACTERS
        for other in (name_of(path) for path in earlier.write if parent(path) == parent(target))
    )


def is_broad(path: str, place: Surroundings) -> bool:
    """Whether granting this folder would give far more than any one operation needs."""
    return (
        path in SYSTEM_FOLDERS
        or (is_within(path, place.home) and path[len(place.home) + 1 :] in HOME_HUBS)
        or any(is_within(inner, path) for inner in (place.home, *place.never_written))
        or any(is_within(root, path) and root != path for root in place.roots)
        or (place.table.rules.get(path) == HIDDEN)
    )


def _may_widen_to(folder: str, place: Surroundings) -> bool:
    by_name_only = any(is_within(folder, tree) for tree in (*SYSTEM_TREES, *place.git_folders))
    return not (by_name_only or is_broad(folder, place) or place.table.access(folder) == WRITE)


def _few_enough(paths: set[str], place: Surroundings) -> set[str]:
    """While the list is too long to judge, its deepest paths give way to their folders."""
    paths = _outermost(_gather_siblings(paths, place), place)
    while len(paths) > MOST_GRANTED_PATHS:
        liftable = [path for path in paths if _may_widen_to(parent(path), place) and _opens(parent(path), path, place)]
        if not liftable:
            break
        depth = max(path.count("/") for path in liftable)
        paths = _outermost(paths | {parent(path) for path in liftable if path.count("/") == depth}, place)
        paths = _gather_siblings(paths, place)
    return paths


def _gather_siblings(paths: set[str], place: Surroundings) -> set[str]:
    """Many files of one folder are asked for as that folder."""
    by_folder: dict[str, list[str]] = {}
    for path in paths:
        by_folder.setdefault(parent(path), []).append(path)
    crowded = {
        folder
        for folder, inside in by_folder.items()
        if len(inside) > _FILES_THAT_MEAN_A_FOLDER and _may_widen_to(folder, place)
    }
    return _gather_siblings(_outermost(paths | crowded, place), place) if crowded - paths else paths


def _outermost(paths: set[str], place: Surroundings) -> set[str]:
    return {
        path for path in paths if not any(_opens(above, path, place) for above in lineage(path)[1:] if above in paths)
    }


def _opens(folder: str, path: str, place: Surroundings) -> bool:
    """Whether a grant of `folder` reaches `path`, which it does not past a guard."""
    between = lineage(path)[: -len(lineage(folder))]
    guarded = any(above in place.table.rules or name_of(above) in PROTECTED_NAMES for above in between)
    return not guarded and folder not in place.git_folders


def _shortlist(paths: set[str], earlier: Sequence[str], place: Surroundings) -> list[str]:
    return sorted(_outermost(paths, place).difference(earlier))[:MOST_GRANTED_PATHS]
