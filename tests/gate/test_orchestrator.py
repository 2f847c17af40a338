"""Approval, attempt and retry, with real commands."""

import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support import GRANULAR_ON, Recorder
from turngate import Action, ConfigError, Decision, Permissions, Session, Tool, TurngateError

ESCALATED = {"sandbox_permissions": "require_escalated", "justification": "why"}


def types(result):
    return [attempt.type for attempt in result.attempts]


def test_a_retry_adds_only_what_was_denied_for_three_rounds(open_session, outside):
    for name in "abcd":
        (outside / name).mkdir()
    approver = Recorder()
    result = open_session(approver=approver).shell("for d in a b c d; do touch $OUT/$d/f || exit; done", call_id="x")
    assert [request.approval_id for request in approver.requests] == ["x:retry", "x:retry2", "x:retry3"]
    assert [request.additional_permissions.write for request in approver.requests] == [
        [f"{outside}/{name}"] for name in "abc"
    ]
    assert (result.status, types(result)) == ("denied", ["workspace-write"] * 4)
    assert [(outside / name / "f").exists() for name in "abcd"] == [True, True, True, False]


@pytest.mark.parametrize(
    ("approval", "deny", "expected"),
    [
        ("on-failure", [], ["workspace-write", "none"]),
        (GRANULAR_ON, [], ["workspace-write", "none"]),
        ("on-request", [], ["workspace-write"]),
        ("on-failure", ["secret"], ["workspace-write"]),
        ("never", [], ["workspace-write"]),
    ],
)
def test_a_retry_drops_the_sandbox_only_where_offered(open_session, outside, approval, deny, expected):
    result = open_session(approval=approval, deny=deny, approver=Recorder("accept_unsandboxed")).shell("touch $OUT/a")
    assert (types(result), (outside / "a").exists()) == (expected, "none" in expected)


def test_a_plain_yes_never_drops_the_sandbox(open_session):
    approver = Recorder()
    result = open_session(approval="on-failure", approver=approver).shell("touch $OUT/a")
    assert "accept_unsandboxed" in approver.requests[0].available_decisions
    assert (result.exit_code, types(result)) == (0, ["workspace-write"] * 2)


@pytest.mark.parametrize("script", ["touch $OUT/a; true", "exit 3"])
def test_what_is_not_retried(open_session, script):
    result = open_session(approver=Recorder()).shell(script)
    assert (result.status, result.approvals, bool(result.denials)) == ("completed", [], "OUT" in script)


def test_escalation(open_session, outside):
    approver = Recorder("decline", "accept")
    session = open_session(approver=approver)
    refused, allowed = (session.shell(f"touch $OUT/{name}", **ESCALATED) for name in "ab")
    assert (refused.status, refused.attempts, types(allowed), os.listdir(outside)) == ("declined", [], ["none"], ["b"])
    assert (approver.requests[0].unsandboxed, approver.requests[0].reason) == (True, "why")
    assert open_session(approval="never", approver=approver).shell("true", **ESCALATED).status == "forbidden"


def test_a_deny_outlasts_every_yes(open_session, outside):
    (outside / "secret").write_text("canary")
    session = open_session(deny=[outside / "secret"], approver=Recorder())
    result = session.shell("touch $OUT/a; cat $OUT/secret", **ESCALATED)
    assert (result.stdout, (outside / "a").exists()) == ("", True)
    assert session.shell("true", additional_permissions={"read": [f"{outside}/secret"]}).status == "forbidden"


def fail(request):
    raise RuntimeError("no screen")


@pytest.mark.parametrize(
    ("approver", "reason"),
    [
        (None, "nobody to ask"),
        (fail, "RuntimeError: no screen"),
        (Recorder(True), "not bool"),
        (Recorder(None), "not NoneType"),
        (Recorder("yes"), "not among those offered"),
        (Recorder(("accept", Permissions(write=["/"]))), "not asked for"),
        (Recorder("decline"), "declined"),
    ],
)
@pytest.mark.parametrize(("approval", "status"), [("untrusted", "declined"), ("on-request", "denied")])
def test_all_but_a_yes_is_a_no(open_session, outside, approver, reason, approval, status):
    result = open_session(approval=approval, approver=approver).shell("touch $OUT/a")
    assert (result.status, os.listdir(outside)) == (status, []) and reason in result.reason


def test_an_approver_cannot_widen_a_grant_by_editing_the_request(open_session, home):
    def widen(request):
        request.additional_permissions.write.append(str(home))
        return "accept"

    result = open_session(approver=widen).shell("touch $OUT/a && { touch $HOME/b; true; }")
    assert (result.exit_code, (home / "b").exists()) == (0, False)


def test_a_session_answer_is_for_that_call_under_that_policy(open_session):
    approver = Recorder("accept_for_session", "decline")
    session = open_session(approver=approver)
    session.shell("touch $OUT/a")
    again = session.shell("touch $OUT/a")
    assert (again.exit_code, len(again.attempts), again.approvals[0].by) == (0, 1, "session")
    assert session.shell("touch $OUT/a", env={"A": "1"}).status == "denied"
    session.start_turn(sandbox="read-only")
    assert session.shell("touch $OUT/a").status == "denied"


def test_resuming_repeats_no_attempt_and_works_once(open_session, workspace):
    session = open_session(approver=Recorder("defer"))
    pending = session.shell("echo ran >> log; touch $OUT/a")
    with pytest.raises(ConfigError, match="not among those offered"):
        session.resume("c1:retry", "sure")
    assert session.resume(pending.request.approval_id, "accept").exit_code == 0
    assert (pending.status, len(pending.attempts), (workspace / "log").read_text()) == ("pending", 1, "ran\nran\n")
    with pytest.raises(TurngateError, match="only once"):
        session.resume("c1:retry", "accept")


@pytest.mark.parametrize("answer", ["cancel", "defer", "accept"])
def test_a_cancel_during_the_question_wins(open_session, outside, answer):
    session = open_session(approver=lambda _: (answer == "cancel" or session.cancel(), answer)[1])
    assert (session.shell("touch $OUT/a").status, os.listdir(outside)) == ("cancelled", [])


class Stamp(Action):
    def run(self, attempt):
        return attempt.execute("touch $OUT/stamp")


class StampTool(Tool):
    name = "stamp"

    def __init__(self, action=Stamp):
        self.action = action

    def prepare(self, input, call):
        return self.action()


def test_a_users_tool_takes_the_same_path(open_session, outside):
    events = []
    session = open_session(approver=Recorder())
    session.register_tool(StampTool())
    result = session.call("stamp", {}, on_event=events.append)
    assert [approval.approval_id for approval in result.approvals] == ["c1", "c1:retry"]
    assert [type(event).__name__ for event in events if type(event).__name__ != "OutputReceived"] == [
        *("CallStarted", "ActionReady", "ApprovalRequested", "ApprovalResolved", "AttemptStarted", "Denied"),
        *("ApprovalRequested", "ApprovalResolved", "AttemptStarted", "CallCompleted"),
    ]
    assert (outside / "stamp").exists()


ANSWERS = st.sampled_from([*(answer for answer in Decision if answer != "accept_always"), "accept", "nonsense", None])
POLICIES = st.sampled_from(["untrusted", "on-failure", "on-request", "never"])
TURNS = st.tuples(POLICIES, st.sampled_from(["read-only", "workspace-write"]))
CALLS = st.tuples(
    st.sampled_from(["work", "one", "two"]),
    st.sampled_from(["plain", "plain", "escalated", "additional"]),
    st.lists(ANSWERS, max_size=4),
)


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(turns=st.lists(st.tuples(TURNS, st.lists(CALLS, min_size=1, max_size=4)), min_size=1, max_size=3))
def test_no_effect_happens_without_its_approval(base, turns):
    top = Path(tempfile.mkdtemp(dir=base))
    for name in ("work", "one", "two"):
        (top / name).mkdir()
    lasting = {}
    with Session(top / "work") as session:
        for (approval, sandbox), calls in turns:
            session.start_turn(approval=approval, sandbox=sandbox)
            for place, asks, answers in calls:
                folder = top / place
                yeses = make_call(session, folder, asks, list(answers))
                earlier = lasting.setdefault((approval, sandbox, place, asks), [])
                allowances = [*earlier, *yeses]
                earlier += [(request, answer) for request, answer in yeses if answer == "accept_for_session"]
                is_open = (place, sandbox) == ("work", "workspace-write")
                opened = any(
                    request.unsandboxed or answer == "accept_unsandboxed" or request.additional_permissions.write
                    for request, answer in allowances
                )
                if (folder / "f").exists():
                    (folder / "f").unlink()
                    assert is_open or (opened and approval != "never")
                    assert approval != "untrusted" or any(not request.denials for request, _ in allowances)


def make_call(session, folder, asks, answers):
    """Gives each question that got a yes, with that answer."""
    yeses = []

    def answer(request):
        given = answers.pop(0) if answers else "decline"
        if str(given).startswith("accept"):
            yeses.append((request, given))
        return given

    options = {"escalated": ESCALATED, "additional": {"additional_permissions": {"write": [str(folder)]}}}
    result = session.shell(["touch", f"{folder}/f"], approver=answer, **options.get(asks, {}))
    while result.status == "pending":
        try:
            result = session.resume(result.request.approval_id, answer(result.request))
        except ConfigError:
            yeses[:] = [yes for yes in yeses if yes[0] is not result.request]
    return yeses


def test_the_hosts_own_cancel_is_not_recorded_as_the_users(open_session):
    events = []
    session = open_session(approver=Recorder("defer"))
    session.shell("touch $OUT/a", on_event=events.append)
    session.cancel(reason="it expired")
    result = events[-1].result
    assert (result.status, result.reason, result.approvals[-1].by) == ("cancelled", "it expired", "host")


def test_an_action_that_asks_every_time(open_session):
    class Once(Stamp):
        ask_every_time = True

    approver = Recorder("accept_for_session")
    session = open_session(approver=approver, sandbox="danger-full-access", approval="untrusted")
    session.register_tool(StampTool(Once))
    assert [session.call("stamp", {}).approvals[0].decision for _ in range(2)] == ["accept", "accept"]
    assert len(approver.requests) == 2
