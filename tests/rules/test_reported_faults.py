"""Faults that users of other agents have reported, as far as the verdict decides them."""

from tests.rules.support import rules, verdict
from turngate.policy.verdicts import ScriptVerdict


def test_a_chain_of_allowed_commands_is_allowed():
    allowed = rules(allow="ls, wc")
    assert verdict("ls | wc -l", allowed).decision == "allow"
    assert verdict("ls && rm a", allowed) == ScriptVerdict()


def test_logging_output_keeps_an_allow():
    for log in ("run.log", "'logs/a b.txt'", '"$LOG"'):
        assert verdict(f"make check >{log} 2>&1", rules(allow="make check")).decision == "allow"


def test_a_shell_wrapper_and_a_variable_prefix_keep_an_allow():
    for command in ("bash -lc 'NO_COLOR=1 pytest -q'", ["bash", "-lc", "NO_COLOR=1 pytest -q"]):
        assert verdict(command, rules(allow="pytest")).decision == "allow"


def test_a_variable_is_no_reason_to_ask():
    assert verdict('n=2; seq "$n"', read_only=False) == ScriptVerdict()
    assert verdict('n=2; seq "$n"').read_only


def test_find_is_judged_by_its_actions():
    assert verdict("find . -name '*.bak'").read_only
    assert not verdict("find . -name '*.bak' -delete").read_only


def test_a_variable_prefix_does_not_slip_past_a_prompt():
    found = verdict("TZ=UTC git tag v1", rules(prompt="git tag"))
    assert (found.decision, found.reason) == ("prompt", "`git tag v1` requires approval by policy")


def test_the_checker_and_the_judge_agree():
    asking, argv = rules(prompt="git push"), ["git", "push", "../bare.git", "HEAD"]
    assert [rule.decision for rule in asking.check(argv, resolve_paths=True)[0]] == ["prompt"]
    assert verdict(argv, asking).decision == verdict(" ".join(argv), asking).decision == "prompt"
