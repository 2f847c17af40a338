"""The decision tables. Each row has one letter for each policy: (s)kip, (a)sk or (f)orbidden."""

import pytest

from tests.support import GRANULAR_ON
from turngate import ConfigError, Entry, Forbidden, NeedsApproval, NetworkPolicy, Skip
from turngate.policy import decisions
from turngate.policy.approval import CATEGORIES, parse_approval
from turngate.policy.profiles import WORKSPACE
from turngate.policy.verdicts import ScriptVerdict

SPELLINGS = ("untrusted", "on-failure", "on-request", GRANULAR_ON, {"granular": {}}, "never")
POLICIES = [parse_approval(spelling) for spelling in SPELLINGS]


def row(decide):
    return "".join({Skip: "s", NeedsApproval: "a", Forbidden: "f"}[type(decide(policy))] for policy in POLICIES)


@pytest.mark.parametrize(("confined", "expected"), [(True, "asaafs"), (False, "asssss")])
def test_default(confined, expected):
    assert row(lambda policy: decisions.default_requirement(policy, confined=confined)) == expected


@pytest.mark.parametrize(
    ("verdict", "confined", "escalates", "expected"),
    [
        ({}, True, False, "asssss"),
        ({}, False, False, "asssss"),
        ({}, True, True, "aaaaff"),
        ({}, False, True, "asssff"),
        ({"read_only": True}, True, False, "ssssss"),
        ({"read_only": True}, False, False, "asssss"),
        ({"read_only": True}, True, True, "aaaaff"),
        ({"dangerous": True}, True, False, "aaaass"),
        ({"dangerous": True}, False, False, "aaaaff"),
        ({"decision": "allow"}, True, False, "ssssss"),
        ({"decision": "allow"}, True, True, "aaaaff"),
        ({"decision": "prompt"}, True, False, "aaaaff"),
        ({"decision": "prompt"}, False, False, "aaaaff"),
        ({"decision": "forbidden"}, True, True, "ffffff"),
        ({"decision": "forbidden"}, False, False, "ffffff"),
    ],
)
def test_command(verdict, confined, escalates, expected):
    def decide(policy):
        return decisions.command_requirement(policy, ScriptVerdict(**verdict), confined=confined, escalates=escalates)

    assert row(decide) == expected


@pytest.mark.parametrize("lifts", [False, True])
@pytest.mark.parametrize("plain", [False, True])
def test_an_allow_rule_lifts_the_sandbox_only_by_setting_and_for_plain_words(lifts, plain):
    verdict = ScriptVerdict("allow", source="a.rules:3", plain=plain)
    found = decisions.command_requirement(
        POLICIES[2], verdict, confined=True, escalates=False, allow_lifts_sandbox=lifts
    )
    assert (found.bypass_sandbox, found.source) == (lifts and plain, "a.rules:3")


@pytest.mark.parametrize(("writable", "expected"), [(True, "asssss"), (False, "aaaaff")])
def test_file_change(writable, expected):
    assert row(lambda policy: decisions.file_change_requirement(policy, writable=writable)) == expected


@pytest.mark.parametrize("on", CATEGORIES)
@pytest.mark.parametrize("asked", CATEGORIES)
def test_each_granular_switch_governs_its_own_questions(on, asked):
    found = decisions.governed(parse_approval({"granular": {on: True}}), NeedsApproval(category=asked))
    assert isinstance(found, NeedsApproval) if on == asked else f"`{asked}` is off" in found.reason


def test_retries():
    assert [decisions.may_retry(policy, 2) for policy in POLICIES] == [True] * 4 + [False] * 2
    assert not any(decisions.may_retry(policy, 3) for policy in POLICIES)
    assert [decisions.retry_id("c", done) for done in range(3)] == ["c:retry", "c:retry2", "c:retry3"]


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, [True, True, False, True, False, False]),
        ({"entries": (Entry("/secret", "deny"),)}, [False] * 6),
        ({"network": NetworkPolicy(deny=("a.test",))}, [False] * 6),
    ],
)
def test_who_is_offered_no_sandbox(changes, expected):
    assert [decisions.may_offer_unsandboxed(policy, WORKSPACE._replace(**changes)) for policy in POLICIES] == expected


def test_a_policy_reads_back_from_its_spelling():
    assert [parse_approval(policy.spelled()) for policy in POLICIES] == POLICIES


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("on_request", "did you mean 'on-request'"),
        ("granular", "is written"),
        ({"granular": True}, "is written"),
        ({"granular": {"rule": True}}, "did you mean 'rules'"),
        ({"granular": {"rules": "no"}}, "true or false"),
        (["never"], "unknown approval policy"),
    ],
)
def test_bad_policies(given, message):
    with pytest.raises(ConfigError, match=message):
        parse_approval(given)
