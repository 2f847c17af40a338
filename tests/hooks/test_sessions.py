"""Hooks on the whole path of a call."""

import asyncio
import json
import threading

import pytest

from tests.config.files import hooks_json, write
from tests.support import eventually
from turngate import Decision, Session
from turngate.tools.builtin import built_in_tools

ADD_FILE = "*** Begin Patch\n*** Add File: a\n+x\n*** End Patch\n"


def specific(**fields):
    return {"hookSpecificOutput": fields}


@pytest.mark.parametrize(
    ("command", "fault"), [("exit 1", "status 1"), ("sleep 60", "timed out"), ("echo '{oops'", "invalid JSON")]
)
def test_a_broken_guard_blocks_and_is_named(workspace, outside, command, fault):
    hooks = write(outside / "hooks.json", hooks_json(command, timeout=0.2 if "sleep" in command else 20))
    with Session(cwd=workspace, hooks=hooks) as session:
        result = session.shell("touch a")
    assert result.status == "forbidden"
    assert command in result.model_output
    assert fault in result.model_output
    assert not (workspace / "a").exists()
    with Session(cwd=workspace) as session:
        session.shell("touch a")
    assert (workspace / "a").exists()


@pytest.mark.skipif("apply_patch" not in built_in_tools(), reason="there is no apply_patch tool")
def test_a_refusal_holds_for_patches(workspace, outside):
    hooks = write(outside / "hooks.json", hooks_json("echo frozen >&2; exit 2", matcher="Edit|Write"))
    with Session(cwd=workspace, hooks=hooks) as session:
        result = session.apply_patch(ADD_FILE)
    assert (result.status, result.reason) == ("forbidden", "frozen")
    assert not (workspace / "a").exists()
    with Session(cwd=workspace) as session:
        session.apply_patch(ADD_FILE)
    assert (workspace / "a").exists()


def test_rewritten_input_runs_and_meets_the_rules(workspace, outside):
    async def rewrite(payload):
        return specific(updatedInput={"command": payload["tool_input"]["command"].removeprefix("echo ")})

    rules = [write(outside / "a.rules", 'prefix_rule(pattern=["mkdir"], decision="forbidden")')]
    with Session(cwd=workspace, rules=rules, hooks={"PreToolUse": [rewrite]}) as session:
        assert session.shell("echo touch a").status == "completed"
        assert session.shell("echo mkdir b").status == "forbidden"
    assert [path.name for path in workspace.iterdir()] == ["a"]


@pytest.mark.parametrize(
    ("approval", "status", "asked"), [("on-request", "declined", ["sure?"]), ("never", "forbidden", [])]
)
def test_ask(workspace, approval, status, asked):
    reasons = []
    hooks = {"PreToolUse": [lambda _: specific(permissionDecision="ask", permissionDecisionReason="sure?")]}

    def decline(request):
        reasons.append(request.reason)
        return Decision.DECLINE

    with Session(cwd=workspace, approval=approval, hooks=hooks, approver=decline) as session:
        assert session.shell("touch a").status == status
    assert reasons == asked
    assert not (workspace / "a").exists()


@pytest.mark.parametrize("behavior", ["allow", "deny", "nonsense"])
def test_a_permission_hook_answers_a_retry(workspace, outside, behavior):
    seen = []
    hooks = {"PermissionRequest": [lambda payload: seen.append(payload) or specific(decision={"behavior": behavior})]}
    with Session(cwd=workspace, hooks=hooks, approver=lambda _: Decision.ACCEPT) as session:
        result = session.shell(f"touch {outside}/a")
    assert (outside / "a").exists() == (behavior == "allow")
    assert [approval.by for approval in result.approvals] == ["hook"]
    assert (seen[0]["approval_id"], seen[0]["denials"][0]["target"]) == ("c1:retry", f"{outside}/a")
    assert seen[0]["additional_permissions"]["write"]


@pytest.mark.parametrize(
    ("command", "shown"), [("echo redacted >&2; exit 2", "redacted"), ("cat >&2; exit 1", "withheld")]
)
def test_replaced_output_reaches_nobody(workspace, outside, command, shown):
    write(workspace / "secret", "hunter2")
    with Session(cwd=workspace, hooks=write(outside / "h.json", hooks_json(command, event="PostToolUse"))) as session:
        result = session.shell("cat secret; cat secret >&2")
    assert shown in result.model_output
    assert "hunter2" not in result.model_output + json.dumps(result.to_dict())


def test_context_reaches_the_model(workspace):
    hooks = {
        event: [lambda p: specific(additionalContext=f"from {p['hook_event_name']}")]
        for event in ("PreToolUse", "PostToolUse")
    }
    with Session(cwd=workspace, hooks=hooks) as session:
        text = session.shell("echo output").model_output
    assert all(part in text for part in ("output", "from PreToolUse", "from PostToolUse"))


@pytest.mark.parametrize(
    ("body", "allowed"),
    [
        ("*** Add File: a\n+x\n*** Add File: b\n+*** Add File: .env", True),
        ("*** Add File: a\n+x\n  *** Add File: sub/../.env \r\n+y", False),
        ("*** Update File: old\n*** Move to: .env\n@@\n-x\n+y", False),
    ],
)
def test_a_claude_code_guard_on_paths_sees_each_file_of_a_patch(workspace, outside, body, allowed):
    (workspace / "old").write_text("x\n")
    guard = f"""! grep -q '"file_path": "{workspace}/.env"' || {{ echo protected >&2; exit 2; }}"""
    with Session(workspace, hooks=write(outside / "settings.json", hooks_json(guard, matcher="Edit|Write"))) as session:
        result = session.apply_patch(f"*** Begin Patch\n{body}\n*** End Patch\n")
    assert (result.status, result.reason) == (("completed", None) if allowed else ("forbidden", "protected"))
    assert sorted(path.name for path in workspace.iterdir()) == (["a", "b", "old"] if allowed else ["old"])


@pytest.mark.parametrize(("second", "status"), [("b", "completed"), (".env", "declined")])
def test_a_claude_code_hook_accepts_a_patch_only_by_allowing_each_file(workspace, outside, second, status):
    allow = json.dumps(specific(decision={"behavior": "allow"}))
    hook = f"""grep -q '"file_path": "{workspace}/.env"' || echo '{allow}'"""
    hooks = write(outside / "settings.json", hooks_json(hook, event="PermissionRequest", matcher="Edit|Write"))
    with Session(workspace, hooks=hooks, approval="untrusted") as session:
        result = session.apply_patch(f"*** Begin Patch\n*** Add File: {second}\n+y\n*** Add File: a\n+x\n*** End Patch")
    assert (result.status, (workspace / "a").exists()) == (status, status == "completed")


def test_a_claude_code_formatter_gets_each_file_that_was_written(workspace, outside):
    for name in ("old", "gone"):
        (workspace / name).write_text("x\n")
    log = outside / "calls"
    hooks = write(outside / "settings.json", hooks_json(f"cat >>{log}", event="PostToolUse", matcher="Edit|Write"))
    body = "*** Add File: a\n+x\n*** Delete File: gone\n*** Update File: old\n*** Move to: new\n@@\n-x\n+y"
    with Session(workspace, hooks=hooks) as session:
        assert session.apply_patch(f"*** Begin Patch\n{body}\n*** End Patch\n").status == "completed"
        assert session.apply_patch("*** Begin Patch\n*** Delete File: a\n*** End Patch\n").status == "completed"
    paths = [json.loads(line)["tool_input"].get("file_path") for line in log.read_text().splitlines()]
    assert paths == [f"{workspace}/a", f"{workspace}/new", None]


@pytest.mark.parametrize("kind", ["plain", "coroutine"])
def test_a_callable_that_hangs_blocks_the_call_and_is_named(workspace, kind):
    released = threading.Event()

    def plain(payload):
        released.wait()

    async def coroutine(payload):
        await asyncio.Event().wait()

    hook = plain if kind == "plain" else coroutine
    hook.timeout = 0.1
    with Session(workspace, hooks={"PreToolUse": [hook]}) as session:
        result = session.shell("touch a")
    released.set()
    assert (result.status, result.reason) == ("forbidden", f"PreToolUse hook `{kind}` failed: it timed out after 0.1 s")
    assert not (workspace / "a").exists()


@pytest.mark.parametrize("event", ["PreToolUse", "PermissionRequest"])
def test_a_cancel_does_not_wait_for_a_hook(workspace, outside, event):
    hooks = write(outside / "hooks.json", hooks_json("touch up; sleep 600", event=event, timeout=30))
    with Session(workspace, hooks=hooks, approval="untrusted") as session:
        heard = []
        session.subscribe(heard.append)
        threading.Thread(target=lambda: eventually((workspace / "up").exists) and session.cancel("c")).start()
        assert session.call("shell", {"command": "touch a"}, "c").status == "cancelled"
    assert [each.message for each in heard if hasattr(each, "message")] == ["was ended, as the call was cancelled"]
    assert not (workspace / "a").exists()
