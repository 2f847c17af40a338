"""A file-system policy as it meets the disk right now: symlinks followed, patterns matched, git folders found."""

import errno
import os
import stat
from collections.abc import Sequence
from typing import TYPE_CHECKING

from turngate.policy.access import (
    CACHE,
    COMPANION_SUFFIXES,
    DENY,
    GIT,
    GIT_BULK_FOLDERS,
    HIDDEN,
    PRIVATE,
    READ,
    WRITE,
    Glob,
    is_among_devices,
    whole_git_folder,
)
from turngate.policy.defaults import PROTECTED_NAMES
from turngate.policy.filesystem import FileSystemPolicy
from turngate.policy.paths import child, is_within, lineage, name_of, parent
from turngate.sandbox import git
from turngate.sandbox.watch import IN_DONT_FOLLOW, IN_MODIFY, NAME_EVENTS, Subscriber, process_watcher

if TYPE_CHECKING:
    from turngate.sandbox.globs import GlobScan

_MOST_SYMLINKS = 40
_LONGEST_NAME = 255
_ANY_NAME = "/"


class Survey(Subscriber):
    """Made under the watcher's lock. It goes stale when anything that it looked at changes."""

    def __init__(self, policy: FileSystemPolicy, scans: Sequence[GlobScan], home: str) -> None:
        super().__init__()
        self.policy = policy
        self.home = home
        self.table = policy.table()
        self.kinds: dict[str, int | None] = {"/": stat.S_IFDIR}
        """The file type of each path that was looked at; None if nothing is there."""
        self.links: dict[str, str] = {}
        """The symlinks on the way to a rule's path."""
        self.git_folders: dict[str, str] = {}
        self.matches: set[str] = set()
        """The rules that stand for a pattern's match."""
        self.companions: set[str] = set()
        self._scans = scans
        self._link_targets: dict[str, str] = {}
        self._opaque: set[str] = set()
        self._names: dict[int, set[str]] = {}
        for scan in scans:
            scan.dependents.add(self)
            self.matches |= scan.matches.difference(self.table.rules)
            self.table.rules.update(dict.fromkeys(scan.matches, DENY))
        for path, access in list(self.table.rules.items()):
            self._settle(path, access)
        # Git folders come first, or a granted worktree would guard its part of one as it guards any open folder.
        for path in sorted(policy.granted, key=lambda path: not git.is_git_folder(path)):
            self._narrow_grant(path)
        for root in policy.roots:
            self._guard_repository(git.repository_around(root, self._read))
        for path, access in policy.rules:
            if access == READ and name_of(path) == ".git" and parent(path) not in policy.roots:
                self._guard_repository(git.repository_at(parent(path), self._read))
        self._close_what_cannot_be_seen()
        self.hidden_names = self._names_of_hidden_paths()

    def notice(self, watch: int, mask: int, name: str) -> None:
        names = self._names.get(watch, ())
        if (name in names or _ANY_NAME in names) and (not name or mask & NAME_EVENTS):
            self.go_stale()

    def is_stale(self) -> bool:
        with self.watcher.lock:
            self.watcher.catch_up()
            for subscriber in (self, *self._scans):
                if subscriber.polled:
                    subscriber.check_polled()
            return self.stale

    def close(self) -> None:
        with self.watcher.lock:
            for scan in self._scans:
                scan.dependents.discard(self)
            super().close()

    def is_folder(self, path: str) -> bool:
        return self.kinds.get(path) == stat.S_IFDIR

    def names_that_appeared(self) -> list[str]:
        """Protected names that were absent and are there now: the host's doing, or a command that won a race."""
        absent = (path for path, access in self.table.rules.items() if access == READ and not self.kinds.get(path))
        return [path for path in absent if self.table.can_write(parent(path)) and os.path.lexists(path)]

    def _settle(self, path: str, access: str) -> None:
        """Make a rule hold for what its path really leads to."""
        if access == PRIVATE or path in ("/dev", "/proc"):
            return
        rules = self.table.rules
        if access == WRITE and path in self.policy.granted and self._resolve(parent(path)) == parent(path):
            self._look(path)  # If it is a symlink, its name is granted, and nothing that it leads to.
            return
        real = self._resolve(path)
        if real == path:
            return
        if access in (WRITE, CACHE):
            del rules[path]  # It was resolved when it was given, so this symlink has been planted since.
        elif access == READ:
            if self.table.access(real) == WRITE:
                rules.setdefault(real, READ)
        elif not (is_among_devices(real) or self.table.access(real) == DENY or (access == HIDDEN and real in rules)):
            # Rules below the real path were made without knowing that it is denied.
            below = [
                inner for inner in rules if access == DENY and is_within(inner, real) and inner not in self.policy.roots
            ]
            rules.update(dict.fromkeys((real, *below), access))

    def _protect(self, path: str) -> None:
        if self.table.access(path) == WRITE and path not in self.table.rules:
            self.table.rules[path] = READ
            self._settle(path, READ)

    def _narrow_grant(self, path: str) -> None:
        rules = self.table.rules
        if rules.get(path) != WRITE:
            return
        for folder in lineage(path)[1:]:
            if rules.get(folder) == CACHE and not self.kinds.get(folder):
                del rules[folder]  # Or it could not be made on the way to the grant.
        if not self.is_folder(path):
            self.companions |= {name for end in COMPANION_SUFFIXES if (name := path + end) not in rules}
            rules.update(dict.fromkeys(self.companions, WRITE))
        elif git.is_git_folder(path) and not self._is_open_whole(path):
            rules[path] = GIT
            self.git_folders[path] = path
            for name in GIT_BULK_FOLDERS:
                self._resolve(f"{path}/{name}")
        else:
            for name in PROTECTED_NAMES:
                if self._look(child(path, name)):
                    self._protect(child(path, name))
            self._guard_repository(git.repository_at(path, self._read))

    def _guard_repository(self, repository: git.Repository | None) -> None:
        if repository is None:
            return
        # A command may have written the pointer, and a refusal in a git folder is answered with all of that folder.
        self.git_folders.update({inner: top for inner, top in repository.grant.items() if git.is_git_folder(top)})
        for path in (*repository.grant, *git.code_paths(repository, self.home, self._read, self._links_in)):
            if any(map(self._is_open_whole, lineage(path))):
                continue
            rule = self.table.rule_for(path)
            if rule is None or self.table.rules[rule] != GIT or path not in repository.grant:
                self._protect(path)
                self._protect(self._resolve(path))

    def _is_open_whole(self, git_folder: str) -> bool:
        return all(path in self.policy.granted for path in whole_git_folder(git_folder))

    def _close_what_cannot_be_seen(self) -> None:
        """A command can put a guarded path out of sight, by a folder's mode or depth, and the next bring it back."""
        for folder in self._opaque:
            guards = (path for path, access in self.table.rules.items() if access in (READ, GIT, HIDDEN, DENY))
            if self.table.can_write(folder) and any(is_within(path, folder) for path in guards):
                self.table.rules[folder] = DENY
                self.poll_instead(folder, content=True)

    def _resolve(self, path: str) -> str:
        real, pending, followed = "/", path.split("/")[::-1], 0
        while pending and followed < _MOST_SYMLINKS:
            name = pending.pop()
            if name in ("", ".", ".."):
                real = parent(real) if name == ".." else real
            elif self._look(step := child(real, name)) == stat.S_IFLNK:
                target = self.links[step] = self._link_targets[step]
                real, followed = "/" if target.startswith("/") else real, followed + 1
                pending += target.split("/")[::-1]
            else:
                real = step
        return real

    def _look(self, path: str) -> int | None:
        if path in self.kinds:
            return self.kinds[path]
        self.kinds[path] = None
        if self.is_folder(parent(path)):
            self._depend_on(parent(path), NAME_EVENTS, name_of(path), path)
            try:
                kind = stat.S_IFMT(os.lstat(path).st_mode)
                if kind == stat.S_IFLNK:
                    self._link_targets[path] = os.readlink(path)
                self.kinds[path] = kind
            except OSError as error:
                too_deep = error.errno == errno.ENAMETOOLONG and len(os.fsencode(name_of(path))) <= _LONGEST_NAME
                if too_deep or error.errno == errno.EACCES:
                    self._opaque.add(parent(path))
        return self.kinds[path]

    def _links_in(self, folder: str) -> list[str]:
        if self._look(real := self._resolve(folder)) != stat.S_IFDIR:
            return []
        self._depend_on(real, NAME_EVENTS, _ANY_NAME, real)
        try:
            with os.scandir(real) as entries:
                return [entry.path for entry in entries if entry.is_symlink()]
        except OSError:
            return []

    def _read(self, path: str) -> bytes:
        if self._look(real := self._resolve(path)) != stat.S_IFREG:
            return b""
        self._depend_on(real, IN_MODIFY | IN_DONT_FOLLOW, "", real)
        return git.read_small_file(real)

    def _depend_on(self, watched: str, events: int, name: str, path: str) -> None:
        if (watch := self.watcher.watch(self, watched, events)) is None:
            self.poll_instead(path, content=name == _ANY_NAME)
        else:
            self._names.setdefault(watch, set()).add(name)

    def _names_of_hidden_paths(self) -> tuple[str, ...]:
        """What a command's text would hold if it named something that is there but hidden."""
        names = set()
        for path, access in self.table.rules.items():
            if access in (HIDDEN, DENY) and path != "/" and self.kinds.get(path):
                name = name_of(path)
                names.add(name if access == DENY or name.startswith(".") else f"{name_of(parent(path))}/{name}")
        return tuple(names)


class Surveys:
    """A session's current survey of each policy."""

    _MOST_KEPT = 16

    def __init__(self, home: str) -> None:
        self._home = home
        self._current: dict[FileSystemPolicy, Survey] = {}
        self._scans: dict[object, GlobScan] = {}

    def of(self, policy: FileSystemPolicy) -> Survey:
        survey = self._current.get(policy)
        if survey and not survey.is_stale():
            return survey
        with process_watcher().lock:
            if (survey := self._current.get(policy)) and not survey.stale:
                return survey
            if survey or len(self._current) >= self._MOST_KEPT:
                # Whoever still relies on the one that goes is told that it is stale, and asks for a new one.
                oldest = self._current.pop(policy if survey else next(iter(self._current)))
                oldest.go_stale()
                oldest.close()
            survey = self._current[policy] = Survey(policy, [*map(self._scan, policy.globs)], self._home)
            return survey

    def close(self) -> None:
        for subscriber in (*self._current.values(), *self._scans.values()):
            subscriber.on_stale = None
            subscriber.close()

    def _scan(self, glob: Glob) -> GlobScan:
        from turngate.sandbox.globs import GlobScan

        scan = self._scans.get(glob)
        if scan is None or scan.stale:
            self._scans[glob] = GlobScan(glob)
            if scan:
                scan.close()
        return self._scans[glob]
