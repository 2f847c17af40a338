"""Holding each command that a script can be seen to run against the rules."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from turngate.policy.verdicts import RuleDecision, ScriptVerdict
from turngate.rules.options import Arguments, plain_git
from turngate.rules.read_only import only_reads, reads_with_any_arguments
from turngate.rules.ruleset import STRICTNESS, PrefixRule, RuleSet
from turngate.rules.script import Command, Script, every_command
from turngate.rules.syntax import TooComplexError
from turngate.rules.variables import are_inert, change_code
from turngate.rules.words import UNKNOWN, as_typed, could_be, program_name
from turngate.text import printable

_FORCE = re.compile(r"-(?!-).*f.*|--f(o(r(ce?)?)?)?")
_BUILTINS = (":", "[", "builtin", "cd", "command", "echo", "exec", "false", "printf", "pwd", "test", "true", "type")
_SHOWN_LENGTH = 200


class _Objection(NamedTuple):
    decision: RuleDecision
    doubt: str | None
    """What it would take for the rule to match, if it does not as the command stands."""
    rule: PrefixRule
    words: tuple[str, ...]


class Judgement:
    def __init__(self, rules: RuleSet, is_trusted_program: Callable[[str], bool], *, starts_elsewhere: bool) -> None:
        self._rules = rules
        self._starts_elsewhere = starts_elsewhere
        self._is_trusted_program = is_trusted_program

    def of(
        self, command: str | Sequence[str], env: Mapping[str, str], want_read_only: bool, *, may_force_rm: bool
    ) -> ScriptVerdict:
        try:
            script = Script(command, env)
        except TooComplexError as limit:
            if self._rules.strict_rules():
                return ScriptVerdict("forbidden", f"the command cannot be checked against the rules: {limit}")
            return ScriptVerdict(dangerous=may_force_rm)
        seen = every_command(script.commands) + script.set_up
        may_allow = script.understood and not (script.variables and change_code(script.variables))
        dangerous = may_force_rm and self._forces_rm(script.commands, may_allow)
        if objection := self._strictest_objection(seen, every_command(script.guesses)):
            return ScriptVerdict(objection.decision, _reason(objection), objection.rule.source, dangerous=dangerous)
        if not may_allow:
            return ScriptVerdict(dangerous=dangerous)
        whole = self._rules.allowing_script(command) if isinstance(command, str) else None
        if rule := whole or self._allowing_all(script.commands):
            plain = script.plain and not env
            return ScriptVerdict("allow", rule.justification, rule.source, plain, dangerous, read_only=True)
        if not (want_read_only and are_inert(script.variables)):
            return ScriptVerdict(dangerous=dangerous)
        moves = self._starts_elsewhere or any(command.words[0] in ("cd", "pushd") for command in seen)
        read_only = all(self._is_harmless(command, writes=False, moves=moves) for command in script.commands)
        return ScriptVerdict(dangerous=dangerous, read_only=read_only)

    def _strictest_objection(self, seen: list[Command], guessed: list[Command]) -> _Objection | None:
        if not self._rules.strict_rules():
            return None
        found = self._objections_to(seen)
        if guessed:
            doubt = "if that is the command that is run,"
            found += [it._replace(decision="prompt", doubt=doubt) for it in self._objections_to(guessed)]
        return max(found, key=lambda it: (STRICTNESS[it.decision], not it.doubt, len(it.rule.pattern)), default=None)

    def _objections_to(self, commands: list[Command]) -> list[_Objection]:
        found: list[_Objection] = []
        for words in dict.fromkeys(command.words for command in commands):
            plain = plain_git(words)
            found += self._objections(words, reorder=not plain)
            for spelling in plain:
                found += self._objections(spelling, reorder=True)
        return found

    def _objections(self, words: tuple[str, ...], *, reorder: bool) -> list[_Objection]:
        found = []
        joined = " ".join(words)
        typed = tuple(map(as_typed, words)) if UNKNOWN in joined else words
        name = program_name(words[0])
        for program in (name,) if name == words[0] else (words[0], name):
            for rule in self._rules.matching(program, typed):
                if rule.decision != "allow":
                    found.append(_Objection(rule.decision, None, rule, typed))
            if typed is not words and (suspect := self._suspect(program, words)):
                found.append(_Objection("prompt", "once expanded", suspect, typed))
            if reorder and " -" in joined and (candidates := self._rules.strict_rules_about(program, typed[1:])):
                arguments = Arguments(typed[1:])
                if suspect := next((rule for rule in candidates if arguments.could_mean(rule.pattern[1:])), None):
                    found.append(_Objection("prompt", "with its options moved", suspect, typed))
        return found

    def _suspect(self, program: str, words: tuple[str, ...]) -> PrefixRule | None:
        """A strict rule that the words could match once they are expanded."""
        if UNKNOWN in program_name(program):
            rules = self._rules.strict_rules()
        elif len(words) > 1 and UNKNOWN not in words[1]:
            rules = self._rules.strict_rules_about(program, words[1:2])
        else:
            rules = self._rules.strict_rules(program)
        return next((rule for rule in rules if _could_match(rule, words)), None)

    def _allowing_all(self, commands: Sequence[Command]) -> PrefixRule | None:
        """The rule that allows the first command, if each has one."""
        first = None
        for command in commands:
            rule = self._own_allow(command.words)
            if rule is None and command.transparent and self._runs_trusted(command):
                rule = self._allowing_all(command.inner)
            if rule is None:
                return None
            first = first or rule
        return first

    def _own_allow(self, words: tuple[str, ...]) -> PrefixRule | None:
        program = words[0]
        matches = self._rules.matching(program, words)
        if not matches and "/" in program:
            # A rule about `ls` says nothing for a file of that name that the model may have written.
            name = program_name(program)
            matches = self._rules.matching(name, words)
            listed = self._rules.host_paths(name)
            if matches and not (self._is_trusted(program) if listed is None else program in listed):
                return None
        allowing = None
        for rule in matches:
            if rule.decision == "allow" and (allowing is None or len(rule.pattern) > len(allowing.pattern)):
                allowing = rule
        return allowing

    def _runs_trusted(self, command: Command) -> bool:
        return (command.in_shell and command.words[0] in _BUILTINS) or self._is_trusted(command.words[0])

    def _is_trusted(self, program: str) -> bool:
        # What a relative path leads to depends on each `cd` before it.
        return (program.startswith("/") or "/" not in program) and self._is_trusted_program(program)

    def _is_harmless(self, command: Command, *, writes: bool, moves: bool) -> bool:
        if self._own_allow(command.words):
            return True
        name = program_name(command.words[0])
        writes = writes or command.writes or name == "nohup"  # On a terminal it creates nohup.out.
        if command.transparent and command.inner:
            inner = all(self._is_harmless(it, writes=writes, moves=moves) for it in command.inner)
            return inner and self._runs_trusted(command)
        # Git runs what a repository's configuration names, and only that of a workspace root is protected.
        if writes or not only_reads(command.words) or (moves and name == "git"):
            return False
        repeats_a_reader = all(reads_with_any_arguments(it.words[0]) and self._runs_trusted(it) for it in command.inner)
        return repeats_a_reader and self._runs_trusted(command)

    def _forces_rm(self, commands: Sequence[Command], may_allow: bool) -> bool:
        for command in commands:
            name = program_name(command.words[0])
            # Like `find -delete`, these remove what a search named, and Codex does not ask about them.
            if name in ("find", "xargs"):
                continue
            if name == "rm":
                options = command.words[: command.words.index("--")] if "--" in command.words else command.words
                forced = any(map(_FORCE.fullmatch, options))
            else:
                forced = self._forces_rm(command.inner, may_allow)
            # Allowing a shell or `env` is no word on what it runs.
            if forced and not (may_allow and not command.transparent and self._own_allow(command.words)):
                return True
        return False


def _could_match(rule: PrefixRule, words: tuple[str, ...]) -> bool:
    name = program_name(words[0])
    if UNKNOWN in name:
        # A computed program could be anything at all, like a script file. It takes the rest of the rule to suspect it.
        evidence = len(rule.pattern) > 1 or (name[0] != UNKNOWN and "$" not in name)
        return evidence and rule.takes_arguments_of(words) and any(could_be(name, it) for it in rule.pattern[0])
    for position in range(1, min(len(words), len(rule.pattern))):
        word, choices = words[position], rule.pattern[position]
        if UNKNOWN in word:
            # It may also become several words, or none, so the rest settles nothing.
            return any(could_be(word, choice) for choice in choices)
        if word not in choices:
            return False
    return False


def _reason(objection: _Objection) -> str:
    import shlex

    rule = objection.rule
    shown = printable(shlex.join(objection.words))
    shown = shown if len(shown) <= _SHOWN_LENGTH else shown[:_SHOWN_LENGTH] + "..."
    if objection.doubt:
        pattern = printable(" ".join("|".join(choices) for choices in rule.pattern))
        return f"`{shown}` requires approval: {objection.doubt} it could match the {rule.decision} rule for `{pattern}`"
    if rule.decision == "prompt":
        return f"`{shown}` requires approval" + (f": {rule.justification}" if rule.justification else " by policy")
    prefix = printable(shlex.join(objection.words[: len(rule.pattern)]))
    return f"`{shown}` rejected: " + (rule.justification or f"policy forbids commands starting with `{prefix}`")
