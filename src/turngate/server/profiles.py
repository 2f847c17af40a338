"""Between the wire's sandbox policies and permission profiles."""

import os
from collections.abc import Sequence

from turngate import Entry, NetworkPolicy, Profile, WorkspaceWrite, workspace_profile
from turngate.server.protocol.common import (
    DangerFullAccess,
    ExternalSandbox,
    ReadOnly,
    SandboxPolicy,
    WorkspaceWritePolicy,
)

_WORKSPACE_ROOTS = (":workspace_roots", ":project_roots")


def profile_of(policy: SandboxPolicy) -> Profile:
    match policy:
        case ReadOnly():
            return Profile(
                ":read-only", entries=(Entry(":root", "read"),), network=NetworkPolicy(policy.network_access)
            )
        case WorkspaceWritePolicy():
            roots = tuple(map(os.path.normpath, policy.writable_roots))
            return workspace_profile(
                WorkspaceWrite(roots, policy.network_access, policy.exclude_tmpdir_env_var, policy.exclude_slash_tmp)
            )
        case DangerFullAccess():
            return Profile(":danger-full-access", "disabled", network=NetworkPolicy(open=True))
        case ExternalSandbox():
            return Profile(":external-sandbox", "external", network=NetworkPolicy(policy.network_access == "enabled"))


def policy_of(profile: Profile) -> SandboxPolicy:
    """The nearest policy. It has no way to say what a profile denies."""
    network = profile.network.open
    if profile.kind == "external":
        return ExternalSandbox("enabled" if network else "restricted")
    writable = [entry.path for entry in profile.entries if entry.access == "write"]
    if profile.kind == "disabled" or (network and ":root" in writable):
        return DangerFullAccess()
    if not writable:
        return ReadOnly(network)
    paths = ["/" if path == ":root" else path for path in (*writable, *profile.workspace_roots)]
    roots = [path for path in dict.fromkeys(paths) if path.startswith("/")]
    return WorkspaceWritePolicy(roots, network, ":tmpdir" not in writable, ":slash_tmp" not in writable)


def keeping_denials(override: Profile, configured: Sequence[Profile], roots: Sequence[str]) -> Profile:
    """`override`, but with all that the configured profiles deny still closed.

    The deepest entry decides, so an entry below a deny is dropped, and what the user opened there stays readable.
    """
    entries = list(override.entries)
    for profile in configured:
        closed = [place for entry in profile.entries if entry.access == "deny" for place in _places(entry, roots)]
        entries += [
            entry._replace(access="read")
            for entry in profile.entries
            if entry.access != "deny"
            and any(_is_within(place, folder) for place in _places(entry, roots) for folder in closed)
        ]
    entries = [
        entry
        for entry in entries
        if not any(_denies(profile, place, roots) for place in _places(entry, roots) for profile in configured)
    ]
    entries += [entry for profile in (override, *configured) for entry in profile.entries if entry.access == "deny"]
    hosts = [host for profile in (override, *configured) for host in profile.network.deny]
    network = override.network._replace(deny=tuple(dict.fromkeys(hosts)))
    return override._replace(entries=tuple(dict.fromkeys(entries)), network=network)


def _denies(profile: Profile, path: str, roots: Sequence[str]) -> bool:
    covering = [
        (len(place), entry.access == "deny")
        for entry in profile.entries
        for place in _places(entry, roots)
        if _is_within(path, place)
    ]
    return max(covering, default=(0, False))[1]


def _places(entry: Entry, roots: Sequence[str]) -> list[str]:
    """Where an entry applies. A pattern beats every entry, so it needs no place."""
    if entry.glob:
        return []
    head, _, rest = entry.path.partition("/")
    special = {"~": "~", ":minimal": "/usr", ":slash_tmp": "/tmp", ":tmpdir": os.environ.get("TMPDIR") or "/tmp"}
    folders = roots if head in _WORKSPACE_ROOTS else [os.path.expanduser(special.get(head, "/"))]
    return [os.path.realpath(os.path.join(folder, rest.lstrip("/"))) for folder in folders]


def _is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")
