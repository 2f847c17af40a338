"""Reads `[permissions.NAME]` tables into profiles."""

import os
from collections.abc import Mapping

from turngate.config.document import NOTHING, Node
from turngate.config.network import read_network
from turngate.config.places import home
from turngate.errors import choose_from
from turngate.policy.profiles import (
    BUILT_IN_PROFILES,
    FULL_ACCESS,
    SPECIAL_PATHS,
    Entry,
    EntryAccess,
    Profile,
    is_pattern,
)

MAX_PARENTS = 32
_KEYS = ("description", "extends", "workspace_roots", "filesystem", "network")
_ACCESS: Mapping[str, EntryAccess] = {"read": "read", "write": "write", "deny": "deny", "none": "deny"}


def read_profiles(tables: Mapping[str, Node], notices: list[str]) -> dict[str, Profile]:
    """The built-in profiles, and those of `tables`."""
    for name, table in tables.items():
        if not name or name.startswith(":"):
            raise table.error("a profile needs a name, and only built-in ones start with ':'")
        table.table(_KEYS)
    return {**BUILT_IN_PROFILES, **{name: _read_profile(name, tables, notices) for name in tables}}


def named_profile(node: Node, profiles: Mapping[str, Profile]) -> Profile:
    return profiles[node.choice("permission profile", list(profiles))]


def absolute_path(node: Node, path: str) -> str:
    """A relative path starts at the folder of the file that holds it."""
    if not path or "\0" in path:
        raise node.error("is not a path")
    if path == "~" or path.startswith("~/"):
        path = home() + path[1:]
    elif path.startswith(("~", "$")):
        raise node.error(f"in {path!r}, only a leading ~/ would be expanded; write the path out")
    return os.path.normpath(os.path.join(os.path.dirname(node.file.path), path))


def path_entry(node: Node, path: str, access: EntryAccess) -> Entry:
    if path.endswith("/**") and not is_pattern(path[:-3]):
        path = path[:-3] or "/"
    if is_pattern(path) and access != "deny":
        raise node.error(f"only deny takes a pattern; for {access}, name a file or a folder")
    return Entry(path, access, is_pattern(path))


def _read_profile(name: str, tables: Mapping[str, Node], notices: list[str]) -> Profile:
    base, lineage = _lineage(name, tables)
    entries = {entry.path: entry for entry in base}
    roots: dict[str, bool] = {}
    for table in lineage:
        entries.update(_read_filesystem(table.get("filesystem")))
        listed = table.get("workspace_roots").table()
        roots.update((absolute_path(node, path), node.flag()) for path, node in listed.items())
    return Profile(
        name,
        entries=tuple(entries.values()),
        network=read_network([table.get("network") for table in lineage], notices),
        workspace_roots=tuple(path for path, enabled in roots.items() if enabled),
        extends=tables[name].get("extends").optional_text(),
        description=tables[name].get("description").optional_text(),
    )


def _lineage(name: str, tables: Mapping[str, Node]) -> tuple[tuple[Entry, ...], list[Node]]:
    """The entries of the built-in ancestor, if any, and the tables from the eldest down to the profile's own."""
    names = [name]
    base: tuple[Entry, ...] = ()
    while extends := tables.get(names[-1], NOTHING).get("extends"):
        parent = extends.text()
        if parent == FULL_ACCESS.name:
            raise extends.error(f"{parent} has no sandbox, so it cannot be extended")
        if parent in names:
            raise extends.error(f"profiles extend each other in a circle: {' -> '.join([*names, parent])}")
        if len(names) > MAX_PARENTS:
            raise extends.error(f"a profile can have at most {MAX_PARENTS} ancestors")
        if parent not in tables:
            base = named_profile(extends, {**BUILT_IN_PROFILES, **{each: Profile(each) for each in tables}}).entries
            break
        names.append(parent)
    return base, [tables[each] for each in reversed(names)]


def _read_filesystem(filesystem: Node) -> dict[str, Entry]:
    entries: dict[str, Entry] = {}
    for key, node in filesystem.table().items():
        if key == "glob_scan_max_depth":  # a deny holds at every depth
            continue
        scoped = node.table() if isinstance(node.value, dict) else {".": node}
        for subpath, leaf in scoped.items():
            access = _ACCESS[leaf.choice("access", list(_ACCESS))]
            entry = path_entry(leaf, _entry_path(leaf, key, subpath), access)
            # Two spellings of one path rank as entries of equal depth do: deny, then write, then read.
            rival = entries.get(entry.path, entry)
            entries[entry.path] = min(entry, rival, key=lambda each: ("deny", "write", "read").index(each.access))
    return entries


def _entry_path(node: Node, key: str, subpath: str) -> str:
    start, *parts = key.split("/")
    start = ":workspace_roots" if start == ":project_roots" else start
    if start.startswith(":") and start not in SPECIAL_PATHS:
        raise node.error(choose_from("special path", start, SPECIAL_PATHS))
    if not key or start not in ("", "~", *SPECIAL_PATHS):
        raise node.error('a path must be absolute or start with ~/; a relative one goes under ":workspace_roots"')
    if not subpath or subpath.startswith(("/", "~/", ":")):
        raise node.error(f"a path under {key!r} must be relative to it")
    parts = [part for part in (*parts, *subpath.split("/")) if part not in ("", ".")]
    if ".." in parts or "\0" in key + subpath:
        raise node.error("a path must not hold '..' or a NUL character")
    if start == "~" and not parts:
        return home()
    return "/".join([start, *parts]) or "/"
