import sys

import pytest

from turngate.errors import ConfigError
from turngate.rules.ruleset import PrefixRule
from turngate.rules.starlark_files import MAX_FILE_LENGTH, load_rules

LITERAL = """# Remotes
prefix_rule(
    pattern = ["git", ["push", "pull"]],  # both
    decision = "prompt",
    justification = "talks to a remote",
    match = ["git push 'a b'", ["/usr/bin/git", "pull"]],
    not_match = ["git status"],
)
prefix_rule(['ls'])
"""


@pytest.mark.parametrize(
    "text", [LITERAL, "\ufeff" + LITERAL, LITERAL.replace("\n", "\r\n"), LITERAL.replace("\n", "\r"), LITERAL.rstrip()]
)
def test_literal_calls_load_without_a_process(text, monkeypatch):
    monkeypatch.setattr("sys.executable", "/nonexistent")
    assert load_rules([("a.rules", text)]).rules == (
        PrefixRule((("git",), ("push", "pull")), "prompt", "talks to a remote", "a.rules:2"),
        PrefixRule((("ls",),), "allow", None, "a.rules:9"),
    )


def test_a_file_is_a_program():
    text = """def forbid(tool):
    prefix_rule([tool], "forbidden", justification = f"no {tool}")
for tool in [name.lower() for name in ("DD", "MKFS")]:
    forbid(tool)
"""
    assert load_rules([("a", text)]).rules == tuple(
        PrefixRule(((tool,),), "forbidden", f"no {tool}", "a:2") for tool in ("dd", "mkfs")
    )


def test_the_strictest_word_on_a_host_stands():
    first = "network_rule('A.test.:443', 'https', 'allow')\nnetwork_rule('b.test', 'http', 'deny')"
    second = "network_rule('b.test', 'http', 'allow')\nnetwork_rule('[::1]:80', 'http', 'allow')"
    loaded = load_rules([("a", first), ("b", second), ("c", "network_rule('c.test', 'http', 'prompt')")]).with_rules([])
    assert (loaded.allow_hosts, loaded.deny_hosts) == (("a.test", "::1"), ("b.test",))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("prefix_rule([])", "pattern is empty"),
        ("prefix_rule('ls')", "pattern must be a list"),
        ("prefix_rule(['a', []])", "a pattern element"),
        ("prefix_rule([1])", "a pattern element"),
        ("prefix_rule()", "needs pattern"),
        ("prefix_rule(['a'], pattern=['b'])", "given twice"),
        ("prefix_rule(['a'], 'deny')", "unknown decision 'deny'"),
        ("prefix_rule(['a'], decison='allow')", "did you mean 'decision'"),
        ("prefix_rule(['a'], justification=' ')", "blank"),
        ("prefix_rule(['a'], match=['ls'])", "example 'ls' does not match"),
        ("prefix_rule(['a'], not_match=['a b'])", "example 'a b' matches"),
        ("prefix_rule(['a'], match=['a \"'])", "no closing quotation"),
        ("network_rule('*.a.test', 'http', 'allow')", "no wildcard"),
        ("network_rule('https://a.test', 'http', 'allow')", "scheme"),
        ("network_rule('a.test', 'ftp', 'allow')", "unknown protocol"),
        ("host_executable('git', ['bin/git'])", "absolute"),
        ("prefix_rul(['a'])", "prefix_rul"),
        ("prefix_rule(['a']]", "Parse error"),
        ("prefix_rule([len])", ""),
        ("load('b', 'c')", "load"),
        ("fail('stop')", "stop"),
    ],
)
def test_a_fault_names_file_line_and_cause(line, cause):
    with pytest.raises(ConfigError, match=rf"^b\.rules:2: .*{cause}"):
        load_rules([("a.rules", LITERAL), ("b.rules", f"prefix_rule(['ls'])\n{line}\n")])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("for a in range(1 << 30):\n  for b in range(1 << 30):\n    pass", "seconds"),
        ("x = 'a' * 2000000000", "MiB"),
        ("x = " + "[" * 200_000 + "]" * 200_000, "nests too deeply|recursion"),
        ("def f():\n  f()\nf()", "stack"),
        ("prefix_rule(['a'])\n" * 20_001, "more than 20000 rules"),
        ("x = [str(n) for n in range(999)]\nprefix_rule([x, x])", "ways"),
        ("#" * (MAX_FILE_LENGTH + 1), "longer than"),
    ],
    ids=["time", "memory", "nesting", "recursion", "count", "alternatives", "length"],
)
def test_limits(text, cause):
    with pytest.raises(ConfigError, match=rf"^a\.rules.*({cause})"):
        load_rules([("a.rules", text)])


@pytest.mark.parametrize("text", [LITERAL, "[prefix_rule([name]) for name in ['ls']]"])
def test_without_the_library_no_rule_is_dropped_and_the_way_forward_is_named(text, monkeypatch):
    monkeypatch.setitem(sys.modules, "starlark", None)
    with pytest.raises(ConfigError, match=r"a\.rules: .*extra `rules`"):
        load_rules([("a.rules", text)])
