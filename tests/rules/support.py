from turngate.rules.judge import judge
from turngate.rules.ruleset import NO_RULES, PrefixRule, RuleSet


def rules(**patterns):
    """`rules(allow="ls, git status", forbidden="git push")`"""
    return RuleSet(
        PrefixRule(tuple((word,) for word in pattern.split()), decision, None, f"{decision}.rules:{line}")
        for decision, listed in patterns.items()
        for line, pattern in enumerate(listed.split(","), 1)
    )


def system_program(word):
    return "/" not in word or word.startswith(("/usr/bin/", "/bin/"))


def verdict(command, rule_set=NO_RULES, *, env=None, trusted=system_program, read_only=True):
    return judge(command, rule_set, env=env or {}, want_read_only=read_only, is_trusted_program=trusted)
