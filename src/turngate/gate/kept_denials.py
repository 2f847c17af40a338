"""Carries what the user denied over to a profile that replaces theirs."""

import os
from collections.abc import Sequence

from turngate.policy.paths import is_within
from turngate.policy.profiles import Entry, Profile

_WORKSPACE_ROOTS = (":workspace_roots", ":project_roots")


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
            and any(is_within(place, folder) for place in _places(entry, roots) for folder in closed)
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
        if is_within(path, place)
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
