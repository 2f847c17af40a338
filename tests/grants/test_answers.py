"""How long each answer lasts, and what it covers."""

import os

import pytest

from tests.grants.asked import grants, succeeded, with_permissions, writes
from tests.support import GRANULAR_ON
from turngate import Session, TurngateError

WRITE = "touch $OUT/a"


def test_accept_lasts_for_the_call(answering):
    session, asked = answering("accept", "decline")
    succeeded(session.shell(WRITE))
    assert (session.shell(WRITE).status, len(asked)) == ("denied", 2)


def test_a_session_answer_applies_from_the_first_attempt_of_the_same_command(answering, outside):
    session, asked = answering("accept_for_session", "decline")
    succeeded(session.shell(WRITE))
    session.start_turn()
    again = succeeded(session.shell(WRITE))
    assert ([attempt.additional_permissions.write for attempt in again.attempts], len(asked)) == ([[str(outside)]], 1)
    assert [approval.by for approval in again.approvals] == ["session"]
    for other in ("touch $OUT/b", f"{WRITE}; touch $OUT/b"):
        assert session.shell(other).status == "denied"
    assert session.shell(WRITE, env={"LD_PRELOAD": "x"}).status == "denied"
    assert answering("decline")[0].shell(WRITE).status == "denied"
    assert os.listdir(outside) == ["a"]


@pytest.mark.parametrize("answer", ["accept_for_session", "accept_always"])
def test_every_round_of_a_lasting_answer_is_kept(answering, outside, workspace, answer):
    for name in "ab":
        (outside / name).mkdir()
    (workspace / "job.sh").write_text("touch $OUT/a/f && touch $OUT/b/f")
    session, asked = answering(answer)
    assert [len(succeeded(session.shell("sh job.sh")).attempts) for _ in range(2)] == [3, 1]
    assert len(asked) == 2


@pytest.mark.parametrize("answer", ["accept_for_session", "accept_always"])
@pytest.mark.parametrize("change", [{"sandbox": "read-only"}, {"approval": "never"}, {"approval": "untrusted"}])
def test_an_answer_is_bound_to_its_policy(answering, outside, answer, change):
    session, _ = answering(answer, "decline")
    succeeded(session.shell(f"touch {outside}/a"))
    (outside / "a").unlink()
    session.start_turn(**change)
    assert session.shell(f"touch {outside}/a").status in ("denied", "declined")
    assert os.listdir(outside) == []
    session.start_turn(sandbox="workspace-write", approval="on-request")
    succeeded(session.shell(f"touch {outside}/a"))


@pytest.mark.parametrize("approval", ["on-failure", "untrusted", GRANULAR_ON], ids=str)
def test_accept_unsandboxed_drops_the_sandbox_for_one_call(answering, home, approval):
    first = ["accept"] * (approval == "untrusted")
    session, _ = answering(*first, "accept_unsandboxed", *first, "decline", approval=approval)
    result = succeeded(session.shell(f"{WRITE} && touch ~/b"))
    assert [attempt.type for attempt in result.attempts] == ["workspace-write", "none"]
    assert (home / "b").exists()
    assert session.shell(f"{WRITE} && touch ~/b").status == "denied"


@pytest.mark.parametrize("options", [{"approval": "on-request"}, {"approval": "on-failure", "deny": ["secret"]}])
def test_accept_unsandboxed_is_a_no_where_it_is_not_offered(answering, outside, options):
    session, asked = answering("accept_unsandboxed", **options)
    result = session.shell(WRITE)
    assert "accept_unsandboxed" not in asked[0].available_decisions
    assert (result.status, len(result.attempts), os.listdir(outside)) == ("denied", 1, [])


def test_a_request_for_no_sandbox_says_so(answering, workspace):
    session, asked = answering("decline")
    result = session.shell("touch a", sandbox_permissions="require_escalated")
    assert (asked[0].unsandboxed, result.status, os.listdir(workspace)) == (True, "declined", [])


def test_success_is_never_retried(answering):
    session, asked = answering("accept")
    result = succeeded(session.shell(f"{WRITE}; true"))
    assert (len(result.denials), len(result.attempts), asked) == (1, 1, [])


def test_with_nobody_to_ask_the_model_is_not_sent_to_ask_again(workspace, outside):
    with Session(workspace) as session:
        result = session.shell(WRITE)
    assert (result.status, [approval.by for approval in result.approvals]) == ("denied", ["nobody"])
    assert "Nobody can be asked" in result.model_output
    assert f'"{outside}"' in result.model_output


def request(session, **permissions):
    return session.call("request_permissions", {"permissions": permissions, "reason": "for the reports"})


@pytest.mark.parametrize(("answer", "next_turn"), [("accept", "denied"), ("accept_for_session", "completed")])
def test_requested_permissions_last_for_the_turn_or_the_session(answering, outside, answer, next_turn):
    session, asked = answering(answer, "decline")
    assert request(session, write=[str(outside)]).status == "completed"
    assert (asked[0].kind, asked[0].reason, grants(asked)) == ("permissions", "for the reports", [writes(outside)])
    assert len(succeeded(session.shell(WRITE)).attempts) == 1
    assert session.shell("touch ~/b").status == "denied"
    session.start_turn()
    assert session.shell(WRITE).status == next_turn
    session.start_turn(sandbox="read-only")
    assert session.shell(WRITE).status == "denied"


def test_permissions_granted_for_the_turn_are_not_asked_for_again(answering, outside):
    session, asked = answering("accept", "decline")
    request(session, write=[str(outside)])
    succeeded(session.shell(WRITE, **with_permissions(write=[str(outside)])))
    assert len(asked) == 1


@pytest.mark.parametrize(
    ("options", "status"), [({}, "declined"), ({"approval": "never"}, "forbidden"), ({"deny": ["~/data"]}, "forbidden")]
)
def test_a_refused_request_grants_nothing(answering, home, options, status):
    (home / "data").mkdir()
    session, _ = answering("decline", **options)
    assert request(session, write=["~/data"]).status == status
    assert session.shell("touch ~/data/f").exit_code
    assert os.listdir(home / "data") == []


def test_a_deferred_retry_repeats_no_attempt_and_resumes_once(answering, workspace, outside):
    session, _ = answering("defer")
    pending = session.shell(f"echo run >> runs; {WRITE}")
    assert (pending.status, pending.request.additional_permissions.write) == ("pending", [str(outside)])
    succeeded(session.shell("true"))
    with pytest.raises(TurngateError, match="not among those offered"):
        session.resume(pending.request.approval_id, "accept_unsandboxed")
    succeeded(session.resume(pending.request.approval_id, "accept"))
    with pytest.raises(TurngateError, match="only once"):
        session.resume(pending.request.approval_id, "accept")
    assert (workspace / "runs").read_text() == "run\nrun\n"


def test_each_round_can_be_deferred(answering, outside, home):
    session, _ = answering("defer")
    second = session.resume(session.shell(f"{WRITE} && touch ~/b", call_id="c").request.approval_id, "accept")
    assert (second.status, second.request.approval_id) == ("pending", "c:retry2")
    assert session.resume("c:retry2", "decline").status == "denied"
    assert ((outside / "a").exists(), (home / "b").exists()) == (True, False)


def test_a_deferred_call_keeps_the_policy_of_its_turn(answering, home):
    session, _ = answering("defer")
    pending = session.shell(f"{WRITE} && {{ touch ~/b; true; }}")
    session.start_turn(sandbox="danger-full-access")
    succeeded(session.resume(pending.request.approval_id, "accept"))
    assert not (home / "b").exists()


def test_closing_ends_a_deferred_call(answering, outside):
    session, _ = answering("defer")
    pending = session.shell(WRITE)
    session.close()
    with pytest.raises(TurngateError, match="closed"):
        session.resume(pending.request.approval_id, "accept")
    assert os.listdir(outside) == []


def test_a_late_answer_to_an_old_turn_leaves_this_turns_grant_alone(answering, outside, home):
    session, _ = answering("defer", "accept", "decline")
    late = request(session, write=[f"{home}/b"])
    session.start_turn()
    request(session, write=[str(outside)])
    session.resume(late.request.approval_id, "accept")
    succeeded(session.shell(WRITE))
    assert session.shell("touch ~/b").status == "denied"
