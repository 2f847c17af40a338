"""What Landlock is told may be read. This runs in the host.

Landlock can only add: it has no rule for "this folder, except that name". So a folder with something hidden below
it is split into its entries, and what is made in it later is opened by the listener.
"""

import os

from turngate.policy.access import DENY, HIDDEN, READ, AccessTable
from turngate.policy.paths import child, lineage, parent
from turngate.sandbox.survey import Survey

# The host's terminals are in there.
_NEVER_COVERED = ("/dev/pts",)


class Cover:
    def __init__(self, survey: Survey, table: AccessTable) -> None:
        closed = _closed_paths(survey, table)
        self._split = {folder: _stamp(folder) for path in closed for folder in lineage(parent(path))}
        covered = AccessTable({})
        pending = sorted(table.rules, reverse=True)
        while pending:
            path = pending.pop()
            if not table.can_read(path) or path in _NEVER_COVERED or covered.access(path) == READ:
                continue
            if path in self._split:
                pending += [entry for entry in _entries(path, self._split) if entry not in table.rules]
            else:
                covered.rules[path] = READ
        self._covered = covered
        self.paths = list(covered.rules)

    def is_outdated(self) -> bool:
        """A program that has appeared in a split folder can be read, but not run, until the rules are made again."""
        return any(_stamp(folder) != stamp for folder, stamp in self._split.items())

    def exposes(self, survey: Survey) -> bool:
        """Whether something that is hidden now lies under a rule that was given before."""
        closed = (path for path, access in survey.table.rules.items() if access in (HIDDEN, DENY))
        return any(survey.kinds.get(path) and self._covered.access(path) == READ for path in closed)


def _closed_paths(survey: Survey, table: AccessTable) -> list[str]:
    """An absent name in a writable folder splits nothing: no command can make it, and the watcher sees the host."""
    closed = (path for path, access in table.rules.items() if access in (HIDDEN, DENY) and path != "/")
    return [path for path in closed if path == "/dev" or survey.kinds.get(path) or not table.can_write(parent(path))]


def _entries(folder: str, split: dict[str, int | None]) -> list[str]:
    try:
        return [child(folder, name) for name in os.listdir(folder)]
    except OSError:
        return [path for path in split if path != folder and parent(path) == folder]


def _stamp(folder: str) -> int | None:
    try:
        return os.lstat(folder).st_mtime_ns
    except OSError:
        return None
