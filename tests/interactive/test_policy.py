"""Denials, questions, rules and hooks for commands that are still running."""

import pytest

from tests.interactive.driving import finish, read_until, start, write
from tests.network.servers import Server, Site
from tests.support import Recorder, bare, eventually, needs


def test_a_denial_is_reported_on_the_next_poll_and_not_retried(session, outside):
    approver = Recorder()
    one = session(approver=approver)
    job = start(one, "bash")
    assert f"write {outside}/a" in read_until(one, job, "The sandbox blocked", f"touch {outside}/a\n")
    result = finish(one, job, f"touch {outside}/b; exit 1\n")
    assert (result.status, result.denials[0].target, approver.requests) == ("denied", f"{outside}/b", [])
    assert not list(outside.iterdir())
    assert bare(f"touch {outside}/a", outside).returncode == 0


def test_a_command_that_fails_in_its_first_call_is_retried(session, outside):
    result = session(approver=Recorder()).call("exec_command", {"cmd": f"touch {outside}/a"})
    assert (result.exit_code, len(result.attempts), (outside / "a").exists()) == (0, 2, True)


@needs("curl")
@pytest.mark.parametrize(("approval", "output"), [("on-request", "hello"), ("never", "")])
def test_a_held_connection_is_settled_by_the_turn_that_polls(session, workspace, outside, approval, output):
    site, approver = Server(Site), Recorder("defer")
    site.folder = outside
    try:
        one = session(approver=approver)
        job = start(one, f"until [ -e go ]; do sleep .02; done; curl -fs --noproxy '' http://localhost:{site.port}/")
        (workspace / "go").touch()
        one.start_turn(approval=approval)
        result = finish(one, job)
        if output:
            assert (result.status, result.request.kind) == ("pending", "network")
            result = one.resume(result.request.approval_id, "accept")
        assert (result.stdout, len(approver.requests)) == (output, len(output) // 5)
    finally:
        site.close()


def test_each_write_to_an_unsandboxed_terminal_is_a_question(session, outside):
    approver = Recorder("accept", "accept_for_session", "decline")
    one = session(approver=approver)
    job = start(one, "bash --norc", tty=True, sandbox_permissions="require_escalated")
    line = f"echo x >> {outside}/a\n"
    assert write(one, job, line).attempts[0].type == "none"
    eventually((outside / "a").exists)
    assert write(one, job, line).status == "declined"
    assert write(one, job, yield_time_ms=250).attempts[0].type == "none"
    write(one, job, terminate=True)
    assert [(request.command, request.unsandboxed) for request in approver.requests[1:]] == [(line, True)] * 2
    assert (outside / "a").read_text() == "x\n"


@pytest.mark.parametrize(
    ("first", "then", "status"),
    [
        ("workspace-write", {"sandbox": "read-only"}, "declined"),
        ("workspace-write", {"sandbox": "read-only", "approval": "never"}, "forbidden"),
        ("danger-full-access", {"sandbox": "workspace-write"}, "declined"),
        ("workspace-write", {}, "completed"),
        ("workspace-write", {"sandbox": "danger-full-access"}, "completed"),
    ],
)
def test_an_old_shell_is_no_way_round_a_tighter_turn(session, workspace, first, then, status):
    one = session(sandbox=first)
    job = start(one, "bash")
    one.start_turn(**then)
    assert write(one, job, "touch a\n").status == status
    finish(one, job, close_stdin=True)
    assert (workspace / "a").exists() == (status == "completed")


def test_a_looser_turn_asks_nothing(session):
    one = session(sandbox="read-only")
    job = start(one, "head -1")
    one.start_turn(sandbox="workspace-write")
    assert finish(one, job, "a\n").stdout == "a\n"


def test_a_turns_grant_does_not_outlive_it_in_a_shell(session, outside):
    one = session(approver=Recorder("accept", "decline"))
    one.call("request_permissions", {"permissions": {"write": [str(outside)]}})
    job = start(one, "bash")
    one.start_turn()
    assert write(one, job, f"touch {outside}/a\n").status == "declined"


def test_rules_meet_the_command_and_what_is_typed(session, workspace, outside):
    (outside / "a.rules").write_text('prefix_rule(pattern=["mkdir"], decision="forbidden")')
    one = session(rules=[outside / "a.rules"])
    assert one.call("exec_command", {"cmd": "mkdir a"}).status == "forbidden"
    assert one.call("exec_command", {"cmd": "mkdir a", "shell": "/bin/sh"}).status == "forbidden"
    job = start(one, "bash")
    assert write(one, job, "mkdir a\n").status == "forbidden"
    assert write(one, job, "touch b; mk").status == "completed"
    assert write(one, job, "dir a\n").status == "forbidden"
    finish(one, job, close_stdin=True)
    assert [path.name for path in workspace.iterdir()] == ["b"]


def test_hooks_see_the_command_what_is_typed_and_every_output(session):
    before, after = [], []
    one = session(hooks={"PreToolUse": [before.append], "PostToolUse": [after.append]})
    job = start(one, "head -1")
    finish(one, job, "hi\n")
    assert [(seen["tool_name"], seen["tool_input"]["command"]) for seen in before] == [
        ("Bash", "head -1"),
        ("Bash", "hi\n"),
    ]
    assert [(seen["tool_use_id"], seen["tool_input"]["command"], seen["tool_response"]) for seen in after] == [
        ("c1", "head -1", ""),
        ("c1", "head -1", "hi\n"),
    ]
