"""Rules as data, and which of them match one command."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from turngate.policy.verdicts import RuleDecision

STRICTNESS: Mapping[RuleDecision, int] = {"allow": 0, "prompt": 1, "forbidden": 2}


class PrefixRule(NamedTuple):
    pattern: tuple[tuple[str, ...], ...]
    """The words that may stand at each leading position of a command. Never empty."""
    decision: RuleDecision
    justification: str | None = None
    source: str = ""
    """Where the rule was written, as `file:line`."""


class RuleSet:
    """An immutable set of rules. It is false when it has no prefix rule."""

    __slots__ = ("allow_hosts", "deny_hosts", "executables", "rules")

    def __init__(
        self,
        rules: Iterable[PrefixRule] = (),
        *,
        allow_hosts: Sequence[str] = (),
        deny_hosts: Sequence[str] = (),
    ) -> None:
        self.rules = tuple(rules)
        self.allow_hosts = tuple(allow_hosts)
        self.deny_hosts = tuple(deny_hosts)

    def __bool__(self) -> bool:
        return bool(self.rules)

    def with_rules(self, rules: Iterable[PrefixRule]) -> "RuleSet":
        return RuleSet((*self.rules, *rules), allow_hosts=self.allow_hosts, deny_hosts=self.deny_hosts)


NO_RULES = RuleSet()
