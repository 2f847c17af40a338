"""Tells in one system call that a change needs no judging. Nearly every call of real work ends here.

After a "yes" only the mounts judge the call, so a name or a link that the listener alone guards must get a "no".
"""

import os
import stat
from os import W_OK, access

from turngate.policy.paths import lineage, name_of, parent
from turngate.sandbox.linux import kernel
from turngate.sandbox.linux.caller import Caller
from turngate.sandbox.linux.entries import status_of
from turngate.sandbox.linux.file_guard import WRITABLE_MOUNTS, FileGuard
from turngate.sandbox.linux.mounts import OVERLAY

GIT_OBJECTS = b"/objects/"
_SLASH = ord("/")


class Shortcuts:
    """This one takes none, for a cell with no mounts."""

    def is_plain_name(self, folder: int, raw: bytes) -> bool:
        """A name with no rule of its own, in a folder that can be written."""
        return False

    def is_plain_file(self, folder: int, raw: bytes) -> bool:
        """A regular file that can be written, or a plain name that is free."""
        return False

    def is_plain_move(self, old_folder: int, old: bytes, new_folder: int, new: bytes, *, removes: bool) -> bool:
        """A link or a rename between two plain names on one mount."""
        return False


class MountShortcuts(Shortcuts):
    def __init__(self, caller: Caller, guard: FileGuard) -> None:
        self._caller = caller
        table, mounted = guard.table, guard.mounted
        # Every name on the way from a writable mount to a path that is not simply writable.
        ways = (path for rule in table.rules for path in lineage(rule)[:-1])
        names = (name_of(path) for path in ways if mounted.access(parent(path)) in WRITABLE_MOUNTS)
        self._guarded_names = {os.fsencode(name) for name in ("", ".", "..", *names)}
        self._caches = tuple(os.fsencode(f"{path}/") for path, kind in mounted.rules.items() if kind == OVERLAY)
        self._guarded_patterns = []
        if table.globs:
            import re

            lasts = (next(name for name in reversed((".", *names)) if name) for _, _, names in table.globs)
            self._guarded_patterns = [re.compile(last).match for last in lasts]
        # A folder's new place decides whether a pattern matches in it, and a grant can end within a mount.
        self._mounts_are_uniform = not table.globs and not any(
            guard.edges.grant_around(rule) != guard.edges.grant_around(mounted.rule_for(rule) or "/")
            for rule in (table.rules if guard.granted else ())
            if table.can_write(rule) and mounted.access(rule) in WRITABLE_MOUNTS
        )

    def is_plain_name(self, folder: int, raw: bytes) -> bool:
        head, slash, name = raw.rpartition(b"/")
        if name in self._guarded_names or (self._guarded_patterns and self._matches_a_pattern(name)):
            return False
        return access(head + slash if raw[0] == _SLASH else self._caller.anchor(folder) + head, W_OK)

    def is_plain_file(self, folder: int, raw: bytes) -> bool:
        whole = self._caller.whole(folder, raw)
        if not access(whole, os.F_OK, follow_symlinks=False):
            return self.is_plain_name(folder, raw)
        status = status_of(whole)
        return bool(status and stat.S_ISREG(status.st_mode)) and access(whole, W_OK)

    def is_plain_move(self, old_folder: int, old: bytes, new_folder: int, new: bytes, *, removes: bool) -> bool:
        source, _, old_name = self._caller.whole(old_folder, old).rpartition(b"/")
        target, _, new_name = self._caller.whole(new_folder, new).rpartition(b"/")
        if old_name in self._guarded_names or new_name in self._guarded_names:
            return False
        if source == target:
            return not any(map(self._matches_a_pattern, (old_name, new_name))) and access(target + b"/", W_OK)
        if source.startswith(self._caches) != target.startswith(self._caches):  # Seldom one mount, so not worth a try.
            return False
        if not (self._mounts_are_uniform and kernel.could_link(source, target)):
            return False
        return access(source + b"/", W_OK) if removes else GIT_OBJECTS not in source

    def _matches_a_pattern(self, name: bytes) -> bool:
        return any(match(os.fsdecode(name)) for match in self._guarded_patterns)
