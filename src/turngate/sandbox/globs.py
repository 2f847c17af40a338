"""The paths that deny patterns match: found once, then kept current from the watcher's events."""

import os
import re
import stat
from collections.abc import Iterable

from turngate.policy.access import Glob
from turngate.policy.paths import child, is_within, lineage, name_of, parent
from turngate.sandbox.watch import IN_IGNORED, IN_ISDIR, NAME_EVENTS, Subscriber

_NEVER_SCANNED = ("/proc", "/sys", "/dev")

Positions = frozenset[int]
"""How far into a pattern's names a folder's path has got. With `**` there can be several answers at once."""


class GlobScan(Subscriber):
    """It goes stale only when it has lost track. A change in `matches` makes its dependents stale instead."""

    def __init__(self, glob: Glob) -> None:
        super().__init__()
        self._top, _, names = glob
        self._names = [re.compile(name).match if name else None for name in names]
        self._folders: dict[int, tuple[str, Positions]] = {}
        self._above: dict[int, set[str]] = {}
        self.matches: set[str] = set()
        self.dependents: set[Subscriber] = set()
        for path in reversed(lineage(self._top)[:-1]):
            if (watch := self.watcher.watch(self, parent(path), NAME_EVENTS)) is None:
                self.poll_instead(path, content=False)
            else:
                self._above.setdefault(watch, set()).add(name_of(path))
        self._scan(self._top, self._closure([0]))

    def notice(self, watch: int, mask: int, name: str) -> None:
        if name in self._above.get(watch, ()):
            self.go_stale()
        if mask & IN_IGNORED:
            self._folders.pop(watch, None)
        if not (name and mask & NAME_EVENTS and watch in self._folders):
            return
        folder, positions = self._folders[watch]
        reached = self._advance(positions, name)
        matched = len(self._names) in reached
        if not (matched or (reached and mask & IN_ISDIR)):
            return
        # The disk says what is there, and not the kind of event: when two names swap, one is last reported gone.
        path = child(folder, name)
        gone = {match for match in self.matches if is_within(match, path)}
        self.matches -= gone
        kept = len(self.matches)
        if _may_be_there(path, as_folder=not matched):
            if matched:
                self.matches.add(path)
            else:
                self._scan(path, reached)
        if matched or gone or len(self.matches) != kept:
            self._make_dependents_stale()

    def go_stale(self) -> None:
        super().go_stale()
        self._make_dependents_stale()

    def _make_dependents_stale(self) -> None:
        for dependent in self.dependents:
            dependent.go_stale()

    def _scan(self, top: str, positions: Positions) -> None:
        pending = [(top, positions)]
        while pending:
            folder, positions = pending.pop()
            if folder in _NEVER_SCANNED:
                continue
            if (watch := self.watcher.watch(self, folder, NAME_EVENTS)) is None:
                self.poll_instead(folder, content=True)
            else:
                self._folders[watch] = (folder, positions)
            try:
                pending += self._list(folder, positions)
            except FileNotFoundError, NotADirectoryError:
                pass
            except OSError:  # What cannot be listed may hold a match, and its owner can open it again.
                self.matches.add(folder)

    def _list(self, folder: str, positions: Positions) -> list[tuple[str, Positions]]:
        end, below = len(self._names), []
        # Most entries are files that match nothing, so the last name's regex alone is tried on them first.
        last = self._names[-1] or bool
        with os.scandir(folder) as entries:
            for entry in entries:
                is_folder = entry.is_dir(follow_symlinks=False)
                if is_folder or last(entry.name):
                    reached = self._advance(positions, entry.name)
                    if end in reached:
                        self.matches.add(child(folder, entry.name))
                    elif reached and is_folder:
                        below.append((child(folder, entry.name), reached))
        return below

    def _advance(self, positions: Positions, name: str) -> Positions:
        reached = []
        for position in positions:
            if position < len(self._names):
                if (match := self._names[position]) is None:
                    reached.append(position)
                elif match(name):
                    reached.append(position + 1)
        return self._closure(reached)

    def _closure(self, positions: Iterable[int]) -> Positions:
        """`**` can also stand for no folder at all."""
        closed = set(positions)
        for position, match in enumerate(self._names):
            if match is None and position in closed:
                closed.add(position + 1)
        return frozenset(closed)


def _may_be_there(path: str, *, as_folder: bool) -> bool:
    try:
        return stat.S_ISDIR(os.lstat(path).st_mode) or not as_folder
    except OSError as error:
        return not isinstance(error, (FileNotFoundError, NotADirectoryError))
