"""The guardian on the whole path of a call."""

import json
import signal
import subprocess
import threading

import pytest

from tests.config.files import write
from tests.support import TURNGATE, eventually
from turngate import Decision, Session
from turngate.tools.builtin import built_in_tools


@pytest.mark.parametrize("reply", ["allow", "deny", 500])
def test_an_endpoint_answers_in_the_users_place(endpoint, workspace, outside, base, reply):
    endpoint.replies = [
        reply if reply == 500 else json.dumps({"outcome": reply, "risk_level": "low", "rationale": "r"})
    ]
    config = write(base / "c.toml", f'approvals_reviewer = "auto_review"\nguardian.base_url = "{endpoint.url}"')
    transcript = [{"role": "user", "content": "write the report"}]
    with Session(cwd=workspace, config=config, approver=lambda _: Decision.ACCEPT) as session:
        session.start_turn(transcript=transcript)
        assert session.shell("true").approvals == []
        (approval,) = session.shell(f"touch {outside}/a").approvals
    assert (outside / "a").exists() == (reply == "allow")
    assert (approval.by, approval.risk_level) == ("guardian", None if reply == 500 else "low")
    assert approval.review_id
    evidence = json.loads(endpoint.requests[0]["messages"][1]["content"])
    assert evidence["transcript"] == transcript
    assert evidence["action"]["denials"][0]["target"] == f"{outside}/a"


def test_strict_review_and_three_refusals_end_the_turn(workspace):
    async def review(request):
        return {"outcome": "deny" if "bad" in str(request["action"]["command"]) else "allow", "rationale": "looks bad"}

    with Session(cwd=workspace, approvals_reviewer="auto_review", guardian=review, strict_review=True) as session:
        results = [session.shell(f"touch {name}") for name in ("bad", "a", "bad", "bad", "bad", "b")]
        session.start_turn()
        session.shell("touch c")
    assert [result.status for result in results] == [
        "declined",
        "completed",
        "declined",
        "declined",
        *["cancelled"] * 2,
    ]
    assert "looks bad" in results[0].model_output
    assert sorted(path.name for path in workspace.iterdir()) == ["a", "c"]


@pytest.mark.skipif("apply_patch" not in built_in_tools(), reason="there is no apply_patch tool")
def test_the_guardian_sees_what_a_patch_would_write(workspace, outside):
    seen = []
    with Session(cwd=workspace, approvals_reviewer="auto_review", guardian=seen.append) as session:
        result = session.apply_patch(f"*** Begin Patch\n*** Add File: {outside}/a\n+the content\n*** End Patch\n")
    assert result.status == "declined"
    assert "the content" in json.dumps(seen)


def test_a_cancel_does_not_wait_for_the_endpoint(endpoint, workspace, base):
    released = threading.Event()
    endpoint.replies = [lambda _: (session.cancel(), released.wait())]
    config = write(base / "c.toml", f'guardian = {{base_url = "{endpoint.url}", strict = true, timeout = 600}}')
    with Session(workspace, config=config, approvals_reviewer="auto_review") as session:
        results = [session.shell("touch a") for _ in range(4)]
    released.set()
    assert {(result.status, result.reason) for result in results} == {("cancelled", "the user cancelled the call")}
    assert len(endpoint.requests) == 4
    assert not (workspace / "a").exists()


def test_ctrl_c_does_not_wait_for_the_endpoint(endpoint, workspace, base):
    released = threading.Event()
    endpoint.replies = [lambda _: released.wait()]
    config = write(base / "c.toml", f'guardian = {{base_url = "{endpoint.url}", strict = true, timeout = 600}}')
    command = [*TURNGATE, "run", "-c", config, "-c", "approvals_reviewer=auto_review", "--", "touch", "a"]
    with subprocess.Popen(command, cwd=workspace, stdin=subprocess.DEVNULL) as process:
        try:
            eventually(lambda: endpoint.requests)
            process.send_signal(signal.SIGINT)
            assert process.wait() == 130
        finally:
            released.set()
    assert not (workspace / "a").exists()
