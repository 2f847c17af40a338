"""Rules as data, and which of them match one command."""

import os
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

    def takes_arguments_of(self, words: Sequence[str]) -> bool:
        """Whether the words after the program's name start as the pattern does."""
        if len(words) < len(self.pattern):
            return False
        return all(words[position] in self.pattern[position] for position in range(1, len(self.pattern)))


class RuleSet:
    """An immutable set of rules. It is false when it has no prefix rule."""

    def __init__(
        self,
        rules: Iterable[PrefixRule] = (),
        *,
        allow_hosts: Sequence[str] = (),
        deny_hosts: Sequence[str] = (),
        executables: Mapping[str, tuple[str, ...]] | None = None,
    ) -> None:
        self.allow_hosts = tuple(allow_hosts)
        self.deny_hosts = tuple(deny_hosts)
        self._rules = tuple(rules)
        self._executables = dict(executables or {})
        # By program, then by second word (None for a rule of one word): hundreds of rules may be about git alone.
        self._index: dict[str, dict[str | None, list[int]]] = {}
        self._strict: dict[str | None, list[PrefixRule]] = {}
        self._led_by_option: dict[str, list[PrefixRule]] = {}
        self._by_script: dict[str, PrefixRule] = {}
        for number, rule in enumerate(self._rules):
            self._by_script.update(dict.fromkeys(_allowed_scripts(rule), rule))
            for program in rule.pattern[0]:
                by_second = self._index.setdefault(program, {})
                for second in set(rule.pattern[1]) if len(rule.pattern) > 1 else [None]:
                    by_second.setdefault(second, []).append(number)
            if rule.decision != "allow":
                for key in (None, *rule.pattern[0]):
                    self._strict.setdefault(key, []).append(rule)
                if len(rule.pattern) > 1 and any(word.startswith("-") for word in rule.pattern[1]):
                    for program in rule.pattern[0]:
                        self._led_by_option.setdefault(program, []).append(rule)

    def __bool__(self) -> bool:
        return bool(self._rules)

    @property
    def rules(self) -> tuple[PrefixRule, ...]:
        return self._rules

    def with_rules(self, rules: Iterable[PrefixRule]) -> RuleSet:
        return RuleSet(
            (*self._rules, *rules),
            allow_hosts=self.allow_hosts,
            deny_hosts=self.deny_hosts,
            executables=self._executables,
        )

    def matching(self, program: str, words: Sequence[str]) -> list[PrefixRule]:
        """The rules that match `words` when the first is taken to be `program`, in the order of definition."""
        by_second = self._index.get(program)
        if by_second is None:
            return []
        numbers = by_second.get(None, [])
        if len(words) > 1 and words[1] in by_second:
            numbers = sorted(numbers + by_second[words[1]])
        # The index has settled the first two words.
        found = map(self._rules.__getitem__, numbers)
        return [rule for rule in found if len(rule.pattern) < 3 or rule.takes_arguments_of(words)]

    def strict_rules_about(self, program: str, seconds: Iterable[str]) -> list[PrefixRule]:
        """The `prompt` and `forbidden` rules of a program whose second word is one of these, or is an option."""
        by_second = self._index.get(program, {})
        named = [self._rules[number] for number in sorted({n for word in seconds for n in by_second.get(word, ())})]
        return [*(rule for rule in named if rule.decision != "allow"), *self._led_by_option.get(program, ())]

    def strict_rules(self, program: str | None = None) -> Sequence[PrefixRule]:
        """The `prompt` and `forbidden` rules about one program, or about any."""
        return self._strict.get(program, ())

    def allowing_script(self, script: str) -> PrefixRule | None:
        return self._by_script.get(script)

    def host_paths(self, program: str) -> tuple[str, ...] | None:
        """The paths that `host_executable` lists for a name, if it was declared."""
        return self._executables.get(program)

    def check(self, words: Sequence[str], *, resolve_paths: bool) -> tuple[list[PrefixRule], str | None]:
        """Codex's matching of one argv: the rules, and the program's full path if they matched by its last part."""
        exact = self.matching(words[0], words)
        if exact or not resolve_paths:
            return exact, None
        path = os.path.abspath(words[0])
        name = os.path.basename(path)
        listed = self.host_paths(name)
        return (self.matching(name, words) if listed is None or path in listed else []), path


def _allowed_scripts(rule: PrefixRule) -> tuple[str, ...]:
    """For a script that it cannot split, Codex saves an "always" as `[SHELL, "-lc", SCRIPT]`."""
    if len(rule.pattern) != 3 or rule.decision != "allow" or rule.pattern[1] not in (("-lc",), ("-c",)):
        return ()
    return rule.pattern[2] if os.path.basename(rule.pattern[0][0]) in ("bash", "zsh", "sh") else ()


NO_RULES = RuleSet()
