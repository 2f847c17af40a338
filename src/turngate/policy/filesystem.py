"""Ties a profile to a workspace and a machine, and adds the default guards and any grant."""

from collections.abc import Iterator, Sequence
from posixpath import join, normpath
from typing import NamedTuple

from turngate.policy.access import CACHE, DENY, HIDDEN, PRIVATE, READ, WRITABLE, WRITE, AccessTable, Glob
from turngate.policy.defaults import MINIMAL_PATHS, OWN_DEVICES, PROTECTED_NAMES
from turngate.policy.paths import child, is_within, name_of
from turngate.policy.permissions import Permissions
from turngate.policy.profiles import Entry, Profile, is_pattern

_STRENGTH = {READ: 0, PRIVATE: 1, WRITE: 2, DENY: 3}


class Machine(NamedTuple):
    """The facts about the host that a projection needs."""

    home: str
    tmpdir: str | None = None
    private_tmp: bool = True
    hidden: tuple[str, ...] = ()
    caches: tuple[str, ...] = ()
    protected: tuple[str, ...] = ()
    """What decides, or runs, outside the sandbox."""


class FileSystemPolicy(NamedTuple):
    rules: tuple[tuple[str, str], ...]
    globs: tuple[Glob, ...] = ()
    granted: tuple[str, ...] = ()
    """The write rules that come from a grant. The sandbox narrows those that turn out to be git folders."""
    roots: tuple[str, ...] = ()

    def table(self) -> AccessTable:
        return AccessTable(dict(self.rules), self.globs)


def project(profile: Profile, roots: Sequence[str], machine: Machine, grant: Permissions) -> FileSystemPolicy:
    globs = tuple(glob for entry in profile.entries if entry.glob for glob in _globs(entry, roots, machine))
    table = AccessTable(_profile_rules(profile, roots, machine), globs)
    # A pattern beats every entry, so nothing below one of its matches may be shown.
    table.rules.update({path: DENY for path in table.rules if table.access(path) == DENY})
    _add_defaults(table, profile, machine)
    # In a granted folder that is not a root, the survey protects only those names that exist.
    writable = [path for path, access in table.rules.items() if access == WRITE and name_of(path) != ".git"]
    granted = _add_grant(table, grant)
    _protect(table, [*writable, *roots], machine)
    return FileSystemPolicy(tuple(sorted(table.rules.items())), globs, granted, tuple(roots))


def expand(path: str, roots: Sequence[str], machine: Machine) -> list[str]:
    """The places that a path, `~/...` or special path stands for."""
    head, _, rest = path.partition("/")
    places = {
        "": ["/"],
        "~": [machine.home],
        ":root": ["/"],
        ":minimal": MINIMAL_PATHS,
        ":workspace_roots": roots,
        ":project_roots": roots,
        ":slash_tmp": ["/tmp"],
        # With a /tmp of its own, a session has TMPDIR point there too.
        ":tmpdir": [machine.tmpdir] if machine.tmpdir and not machine.private_tmp else [],
    }
    if path[1:3] in (":\\", ":/") or path.startswith("\\\\"):  # On Windows, where a policy is only explained.
        return [path]
    return [normpath(join(place, rest.lstrip("/"))) for place in places[head]]


def _profile_rules(profile: Profile, roots: Sequence[str], machine: Machine) -> dict[str, str]:
    rules: dict[str, str] = {}
    for entry in profile.entries:
        if entry.glob:
            continue
        own_tmp = machine.private_tmp and entry == Entry(":slash_tmp", "write")
        access = PRIVATE if own_tmp else entry.access
        for path in expand(entry.path, roots, machine):
            rules[path] = max(access, rules.get(path, READ), key=_STRENGTH.__getitem__)
    return rules


def _globs(entry: Entry, roots: Sequence[str], machine: Machine) -> Iterator[Glob]:
    from wcmatch import glob

    def regex(pattern: str) -> str:
        return glob.translate(pattern, flags=glob.GLOBSTAR | glob.DOTGLOB | glob.FORCEUNIX)[0][0]

    names = entry.path.rstrip("/").split("/")
    first = next((index for index, name in enumerate(names) if is_pattern(name)), len(names) - 1)
    below = names[first:]
    for folder in expand("/".join(names[:first]), roots, machine):
        yield folder, regex("/".join(below)), tuple(regex(name) if name != "**" else "" for name in below)


def _add_defaults(table: AccessTable, profile: Profile, machine: Machine) -> None:
    rules = table.rules
    rules.update({"/dev": HIDDEN, "/proc": READ, **dict.fromkeys(OWN_DEVICES, PRIVATE)})
    if rules.get("/") == READ:
        # A home folder or interpreter below /tmp would vanish behind the session's own.
        for path in (machine.home, *machine.protected):
            if table.access(path) == PRIVATE:
                rules.setdefault(path, READ)
    if profile.mode == "workspace-write":
        for path in machine.caches:
            if table.access(path) == READ:
                rules.setdefault(path, CACHE)
    for path in machine.hidden:
        if table.access(path) != DENY:
            rules.setdefault(path, HIDDEN)


def _add_grant(table: AccessTable, grant: Permissions) -> tuple[str, ...]:
    granted = tuple(path for path in grant.write if table.access(path) != DENY and not _is_kernel_view(path))
    table.rules.update(dict.fromkeys(granted, WRITE))
    sockets = [target for target in grant.connect if target.startswith("/")]
    for path in (*grant.read, *sockets):
        if table.access(path) in (HIDDEN, PRIVATE) and table.rules.get(path) != PRIVATE and not _is_kernel_view(path):
            table.rules[path] = READ
    return granted


def _is_kernel_view(path: str) -> bool:
    """Root could use these to rewrite the kernel's settings, or a disk, and so leave the sandbox."""
    return path == "/dev" or path in OWN_DEVICES or is_within(path, "/proc") or is_within(path, "/sys")


def _protect(table: AccessTable, roots: Sequence[str], machine: Machine) -> None:
    for path in (*(child(root, name) for root in roots for name in PROTECTED_NAMES), *machine.protected, "/sys"):
        if table.access(path) in WRITABLE and table.access(path) != PRIVATE:
            table.rules.setdefault(path, READ)
