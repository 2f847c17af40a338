"""Where each of a call's grants begins and ends. A hard link across an edge would outlast the grant."""

from turngate.policy.access import WRITE, AccessTable, without_companion_suffix
from turngate.policy.paths import parent
from turngate.sandbox.linux import mounts


class GrantEdges:
    def __init__(self, table: AccessTable, mounted: AccessTable, granted: list[str]) -> None:
        self._granted = granted
        self._table = table
        self._mounted_at_first = AccessTable(dict(mounted.rules))
        self._drafts: set[str] = set()

    def add_draft(self, path: str) -> None:
        self._table.rules[path] = WRITE
        self._drafts.add(path)

    def is_the_hosts(self, path: str) -> bool:
        """Whether a write reaches the host. A granted name that /tmp or a cache lacks has no mount to lead there."""
        return self._table.access(path) == WRITE and self._mounted_at_first.access(path) not in mounts.SESSIONS_OWN

    def grant_around(self, path: str) -> str | None:
        """Equal for two paths that can be written for equally long.

        The nearest rule decides, since a root or another grant can outlast the grant that it lies in.
        """
        if not (self._granted and self.is_the_hosts(path) and (rule := self._table.rule_for(path))):
            return None
        if rule in self._granted or rule in self._drafts:
            return rule
        if (file := without_companion_suffix(rule)) not in self._granted:
            return None
        return self.grant_around(parent(rule)) if self._table.can_write(parent(rule)) else file

    def are_crossed(self, source: str, target: str) -> bool:
        """By a rename, which also moves what is below each end."""
        if self.grant_around(source) != self.grant_around(target):
            return True
        below = (f"{source}/", f"{target}/")
        return bool(self._granted) and any(rule.startswith(below) for rule in self._table.rules)
