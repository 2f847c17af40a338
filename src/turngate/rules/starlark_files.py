"""Loading `.rules` files: what each of the three functions means, and the checks on its arguments."""

import os
import re
from collections.abc import Callable, Sequence
from typing import Any

from turngate.errors import ConfigError, choose_from
from turngate.policy.verdicts import RuleDecision
from turngate.rules.ruleset import STRICTNESS, PrefixRule, RuleSet
from turngate.rules.starlark_eval import Call, EvaluationError, evaluate
from turngate.text import printable

MAX_FILE_LENGTH = 2 * 1024 * 1024
MAX_ALTERNATIVES = 200_000
"""Pairs of a first and a second word, over all rules: the size of the index."""

_PARAMETERS = {
    "prefix_rule": (("pattern",), ("decision", "match", "not_match", "justification")),
    "network_rule": (("host", "protocol", "decision"), ("justification",)),
    "host_executable": (("name", "paths"), ()),
}
_PROTOCOLS = ("http", "https", "socks5_tcp", "socks5_udp", "https_connect", "http-connect")
_HOST = re.compile(r"\[([0-9a-f:.]+)\](?::\d+)?|([^\s:/*?#@\[\]]+?)\.?(?::\d+)?|([0-9a-f.]*:[0-9a-f.]*:[0-9a-f:.]*)")


def load_rules(files: Sequence[tuple[str, str]]) -> RuleSet:
    """Evaluate files given as (path, text). Any fault is a ConfigError, so that no rule is ever dropped."""
    loader = _Loader()
    for path, text in files:
        loader.load(path, text)
    return loader.rule_set()


class _Loader:
    def __init__(self) -> None:
        self._rules: list[PrefixRule] = []
        self._hosts: dict[str, RuleDecision] = {}
        self._executables: dict[str, tuple[str, ...]] = {}
        self._examples: list[tuple[PrefixRule, list[str], bool]] = []
        self._alternatives = 0
        self._source = ""

    def load(self, path: str, text: str) -> None:
        self._source = path
        if len(text) > MAX_FILE_LENGTH:
            raise self._fault(f"longer than {MAX_FILE_LENGTH} characters")
        try:
            calls = evaluate(re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff")))
        except EvaluationError as error:
            self._source = f"{path}:{error.line}" if error.line else path
            raise self._fault(str(error)) from None
        functions: dict[str, Callable[..., None]] = {
            "prefix_rule": self._prefix_rule,
            "network_rule": self._network_rule,
            "host_executable": self._host_executable,
        }
        for call in calls:
            self._source = f"{path}:{call.line}"
            functions[call.function](**self._arguments(call))
        self._check_examples()

    def rule_set(self) -> RuleSet:
        return RuleSet(
            self._rules,
            allow_hosts=[host for host, decision in self._hosts.items() if decision == "allow"],
            deny_hosts=[host for host, decision in self._hosts.items() if decision == "forbidden"],
            executables=self._executables,
        )

    def _fault(self, cause: str) -> ConfigError:
        return ConfigError(printable(f"{self._source}: {cause}"))

    def _arguments(self, call: Call) -> dict[str, Any]:
        required, optional = _PARAMETERS[call.function]
        names = required + optional
        if len(call.args) > len(names):
            raise self._fault(f"{call.function} takes at most {len(names)} arguments")
        arguments = dict(zip(names, call.args, strict=False))
        for name, value in call.kwargs.items():
            if name not in names:
                raise self._fault(choose_from(f"{call.function} argument", name, names))
            if name in arguments:
                raise self._fault(f"{name} is given twice")
            arguments[name] = value
        for name in required:
            if name not in arguments:
                raise self._fault(f"{call.function} needs {name}")
        for name, value in arguments.items():
            is_list = name in ("pattern", "match", "not_match", "paths")
            if not isinstance(value, list if is_list else str):
                raise self._fault(f"{name} must be a {'list' if is_list else 'string'}, not {value!r:.80}")
        if not arguments.get("justification", "-").strip():
            raise self._fault("justification is blank")
        return arguments

    def _decision(self, given: str) -> RuleDecision:
        for decision in STRICTNESS:
            if decision == given:
                return decision
        raise self._fault(choose_from("decision", given, list(STRICTNESS)))

    def _words(self, what: str, value: object) -> list[str]:
        if not isinstance(value, list) or not value or not all(isinstance(word, str) for word in value):
            raise self._fault(f"{what} must be a string or a list of at least one string, not {value!r:.80}")
        return value

    def _prefix_rule(
        self,
        pattern: list[object],
        decision: str = "allow",
        match: Sequence[object] = (),
        not_match: Sequence[object] = (),
        justification: str | None = None,
    ) -> None:
        if not pattern:
            raise self._fault("pattern is empty")
        choices = tuple((it,) if isinstance(it, str) else tuple(self._words("a pattern element", it)) for it in pattern)
        self._alternatives += len(choices[0]) * (len(choices[1]) if len(choices) > 1 else 1)
        if self._alternatives > MAX_ALTERNATIVES:
            raise self._fault(f"the patterns start in more than {MAX_ALTERNATIVES} ways")
        rule = PrefixRule(choices, self._decision(decision), justification, self._source)
        self._rules.append(rule)
        self._examples += [(rule, self._example(example), True) for example in match]
        self._examples += [(rule, self._example(example), False) for example in not_match]

    def _example(self, example: object) -> list[str]:
        if isinstance(example, str):
            import shlex

            try:
                words = shlex.split(example)
            except ValueError as error:
                raise self._fault(f"example {example!r}: {str(error).lower()}") from None
            if not words:
                raise self._fault("an example is empty")
            return words
        return self._words("an example", example)

    def _check_examples(self) -> None:
        """Each against its own rule, once the file's `host_executable` calls are all known."""
        previous, alone = None, RuleSet()
        for rule, words, should_match in self._examples:
            if rule is not previous:
                name_limits = {name: self._executables[name] for name in rule.pattern[0] if name in self._executables}
                previous, alone = rule, RuleSet([rule], executables=name_limits)
            if bool(alone.check(words, resolve_paths="/" in words[0])[0]) != should_match:
                self._source = rule.source
                fault = "match example {!r} does not match" if should_match else "not_match example {!r} matches"
                raise self._fault(fault.format(" ".join(words)) + " the pattern")
        self._examples.clear()

    def _network_rule(self, host: str, protocol: str, decision: str, justification: str | None = None) -> None:
        exact = _HOST.fullmatch(host.strip().lower())
        if not exact:
            raise self._fault(f"host {host!r} must be one exact name or address, with no wildcard, scheme or path")
        if protocol not in _PROTOCOLS:
            raise self._fault(choose_from("protocol", protocol, _PROTOCOLS[:4]))
        name = exact[1] or exact[2] or exact[3]
        decisions = (self._decision("forbidden" if decision == "deny" else decision), self._hosts.get(name, "allow"))
        self._hosts[name] = max(decisions, key=STRICTNESS.__getitem__)

    def _host_executable(self, name: str, paths: list[object]) -> None:
        if not name or "/" in name:
            raise self._fault(f"name {name!r} must be a program's bare name")
        for path in paths:
            if not isinstance(path, str) or not os.path.isabs(path) or os.path.basename(path) != name:
                raise self._fault(f"path {path!r} must be absolute and end in /{name}")
        self._executables[name] = tuple(os.path.normpath(str(path)) for path in paths)
