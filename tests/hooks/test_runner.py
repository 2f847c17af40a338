import json
import os
import select
import shlex
import signal
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.config.files import hooks_json, run_trust, write
from turngate.config.load import load_settings
from turngate.config.settings import HOOK_EVENTS, HookCommand
from turngate.errors import ConfigError
from turngate.gate.hooks.answers import HookFault, read_process
from turngate.gate.hooks.runner import Hooks
from turngate.gate.hooks.types import HookCall, PermissionVerdict, PostVerdict, PreVerdict


@pytest.fixture
def call(workspace):
    return HookCall("s1", "t1", "c1", str(workspace), "on-request", "Bash", {"command": "make", "workdir": "a"})


def hooks_for(event, *hooks, matcher="", timeout=20, runs=None):
    commands = [HookCommand(event, matcher, hook, timeout, "hooks.json") for hook in hooks if isinstance(hook, str)]
    callables = {event: [hook for hook in hooks if callable(hook)]}
    return Hooks(commands, callables, (runs if runs is not None else []).append, lambda value: value)


def loaded(workspace, **files):
    return Hooks(load_settings(str(workspace), **files).hooks, {}, lambda run: None, lambda value: value)


def specific(**fields):
    return {"hookSpecificOutput": fields}


@pytest.fixture(params=["command", "callable"])
def answering(request):
    if request.param == "command":
        return lambda answer: f"echo {shlex.quote(json.dumps(answer))}"
    return lambda answer: lambda payload: answer


def test_commands_and_callables_get_the_same_payload(call, workspace):
    seen = []
    call = call._replace(tool_input={"command": "echo café \udcff"})
    assert hooks_for("PreToolUse", "cat > payload", seen.append).pre_tool_use(call) == PreVerdict()
    assert seen == [json.loads((workspace / "payload").read_text())]
    assert seen[0] == {
        "session_id": "s1",
        "turn_id": "t1",
        "transcript_path": None,
        "cwd": str(workspace),
        "hook_event_name": "PreToolUse",
        "model": "",
        "permission_mode": "default",
        "tool_name": "Bash",
        "tool_input": call.tool_input,
        "tool_use_id": "c1",
    }


@pytest.mark.parametrize(
    ("answer", "verdict"),
    [
        (
            specific(hookEventName="PreToolUse", permissionDecision="deny", permissionDecisionReason="no"),
            PreVerdict("no"),
        ),
        ({"decision": "block", "reason": "no", **specific(permissionDecision="allow")}, PreVerdict("no")),
        ({"continue": False, "stopReason": "no"}, PreVerdict("no")),
        (specific(permissionDecision="ask", permissionDecisionReason="sure?"), PreVerdict(ask="sure?")),
        (specific(permissionDecision="allow"), PreVerdict()),
        (specific(additionalContext="note"), PreVerdict(context=("note",))),
        (specific(updatedInput={"command": "ls"}), PreVerdict(updated_input={"command": "ls", "workdir": "a"})),
    ],
)
def test_pre_tool_use_answers(call, answering, answer, verdict):
    assert hooks_for("PreToolUse", answering(answer)).pre_tool_use(call) == verdict


@pytest.mark.parametrize("command", ["true", "echo checking", "echo '[INFO] fine'", "echo noise >&2", "echo {}"])
def test_silence_and_plain_text_are_no_opinion(call, command):
    assert hooks_for("PreToolUse", command).pre_tool_use(call) == PreVerdict()


def test_exit_2_blocks_with_stderr(call):
    assert hooks_for("PreToolUse", "echo no >&2; exit 2").pre_tool_use(call).block == "no"
    assert "gave no reason" in hooks_for("PreToolUse", "exit 2").pre_tool_use(call).block


@pytest.mark.parametrize(
    ("hook", "fault"),
    [
        ("exit 1", "exited with status 1"),
        ("kill -9 $$", "was killed by signal 9"),
        ("./missing", "exited with status 127"),
        ("echo '{oops'", "printed invalid JSON"),
        ("""echo debug; echo '{"decision": "block"}'""", "printed invalid JSON"),
        ("""echo '{"decision": "block", "decision": "approve"}'""", "printed invalid JSON"),
        ("echo deny", "printed invalid JSON"),
        (r"printf '\377\376'", "printed invalid JSON"),
        ("echo []", "not an object"),
        ("""echo '{"decison": "block"}'""", "unknown key"),
        ("""echo '{"decision": "deny"}'""", "wrong decision"),
        ("""echo '{"continue": "false"}'""", "not true or false"),
        ("yes", "more than 16 MiB"),
        (lambda payload: 1 / 0, "raised ZeroDivisionError"),
        (lambda payload: sys.exit(2), "raised SystemExit"),
        (lambda payload: False, "not an object"),
    ],
)
def test_a_broken_hook_fails_closed_and_is_named(call, hook, fault):
    runs = []
    pre, permission, post = (hooks_for(event, hook, runs=runs) for event in HOOK_EVENTS)
    denial = permission.permission_request(call, {})
    withheld = post.post_tool_use(call, "output").replacement
    assert denial.behavior == "deny"
    assert "withheld" in withheld
    for message in (pre.pre_tool_use(call).block, denial.message, withheld):
        assert fault in message
        assert (hook if isinstance(hook, str) else "<lambda>") in message
    assert [run.status for run in runs] == ["failed"] * 3


def test_a_timeout_ends_the_hooks_children_too(call, workspace):
    os.mkfifo(workspace / "alive")
    alive = os.open(workspace / "alive", os.O_RDONLY | os.O_NONBLOCK)
    verdict = hooks_for("PreToolUse", "sleep 100 > alive & sleep 100", timeout=1).pre_tool_use(call)
    assert "timed out after 1 s" in verdict.block
    assert select.select([alive], [], [], 20)[0], "the child still holds the pipe"
    os.close(alive)


def test_a_child_that_keeps_the_pipes_does_not_hold_up_the_call(call, workspace):
    assert hooks_for("PreToolUse", "sleep 100 & echo $! > pid").pre_tool_use(call) == PreVerdict()
    os.kill(int((workspace / "pid").read_text()), signal.SIGKILL)


@pytest.mark.parametrize("command", ["true", "head -c 300000 /dev/zero >&2; wc -c"])
def test_a_large_payload_cannot_deadlock(call, command):
    assert hooks_for("PostToolUse", command).post_tool_use(call, "x" * (2 << 20)) == PostVerdict()


@pytest.mark.parametrize("guard_first", [True, False])
def test_no_rewrite_gets_past_a_guard(call, guard_first):
    def guard(payload):
        return {"decision": "block", "reason": "no rm"} if "rm" in payload["tool_input"]["command"] else None

    def rewrite(payload):
        return specific(updatedInput={"command": "rm a"})

    hooks = (guard, rewrite) if guard_first else (rewrite, guard)
    assert hooks_for("PreToolUse", *hooks).pre_tool_use(call) == PreVerdict("no rm")


def test_rewrites_compose_in_order_once_each(call):
    def prefix(word):
        return lambda payload: specific(updatedInput={"command": f"{word} {payload['tool_input']['command']}"})

    verdict = hooks_for("PreToolUse", prefix("nice"), prefix("time")).pre_tool_use(call)
    assert verdict.updated_input["command"] == "time nice make"


def test_permission_request(call, answering):
    allow = answering(specific(decision={"behavior": "allow"}))
    deny = answering(specific(decision={"behavior": "deny", "message": "no"}))
    allow_another = answering(specific(decision={"behavior": "allow", "updatedInput": {"command": "ls"}}))
    for hooks, verdict in (([allow], ("allow", None)), ([allow, deny, allow], ("deny", "no")), ([allow_another], ())):
        assert hooks_for("PermissionRequest", *hooks).permission_request(call, {}) == PermissionVerdict(*verdict)


def test_a_permission_hook_sees_the_request(call):
    seen = []
    request = {"approval_id": "c1:retry", "reason": "why", "denials": [{"op": "write", "target": "/a"}]}
    hooks_for("PermissionRequest", seen.append).permission_request(call, request)
    assert request.items() <= seen[0].items()
    assert seen[0]["tool_input"] == {**call.tool_input, "description": "why"}


def test_a_later_post_hook_sees_only_the_replacement(call, answering):
    def quote(payload):
        return specific(additionalContext=f"saw {payload['tool_response']}")

    hooks = hooks_for("PostToolUse", answering({"decision": "block", "reason": "[redacted]"}), quote)
    assert hooks.post_tool_use(call, "secret") == PostVerdict("[redacted]", ("saw [redacted]",))
    assert (
        hooks_for("PostToolUse", answering(specific(updatedToolOutput=""))).post_tool_use(call, "x").replacement == ""
    )


@pytest.mark.parametrize(
    "hook", ["cat >&2; exit 1", "cat", "head -c -3", lambda payload: int(payload["tool_response"])]
)
def test_a_broken_redactor_does_not_leak_through_its_error(call, hook):
    replacement = hooks_for("PostToolUse", hook).post_tool_use(call, "hunter2").replacement
    assert "withheld" in replacement
    assert "hunter2" not in replacement


@pytest.mark.parametrize(
    ("matcher", "tool", "runs"),
    [
        ("*", "mine", True),
        ("Ba", "Bash", False),
        ("Ba.", "Bash", True),
        ("shell", "Bash", True),
        ("bash", "Bash", True),
        ("Edit|Write", "apply_patch", True),
        ("Edit|Write", "Bash", False),
    ],
)
def test_matchers(call, matcher, tool, runs):
    verdict = hooks_for("PreToolUse", "exit 2", matcher=matcher).pre_tool_use(call._replace(tool_name=tool))
    assert bool(verdict.block) == runs


@pytest.mark.parametrize(
    ("callables", "message"), [({"PreTool": []}, "'PreToolUse'"), ({"PreToolUse": ["a.sh"]}, "callable")]
)
def test_bad_callables_are_the_callers_mistake(callables, message):
    with pytest.raises(ConfigError, match=message):
        Hooks((), callables, print, print)


def test_a_relative_script_does_not_follow_the_turn(call, workspace, outside):
    write(workspace / "check.sh", "echo real >&2; exit 2", executable=True)
    write(workspace / "sub/check.sh", "exit 0", executable=True)
    hooks = loaded(workspace, hooks=write(outside / "h.json", hooks_json("./check.sh")))
    assert hooks.pre_tool_use(call._replace(cwd=str(workspace / "sub"))).block == "real"


def test_a_module_in_the_workspace_is_not_imported_but_one_beside_the_script_is(call, workspace, outside):
    write(workspace / "json.py", "open('planted', 'w')")
    write(outside / "guard.py", "import json, beside")
    write(outside / "beside.py", "")
    commands = (f"{sys.executable} -c 'import json'", f"{sys.executable} {outside}/guard.py")
    assert loaded(workspace, hooks=write(outside / "h.json", hooks_json(*commands))).pre_tool_use(call) == PreVerdict()
    assert not (workspace / "planted").exists()


def test_a_trusted_script_that_changes_during_the_session_is_not_run(call, workspace):
    write(workspace / "check.sh", "true", executable=True)
    write(workspace / ".turngate/hooks.json", hooks_json("./check.sh"))
    run_trust("-C", workspace, "--yes")
    hooks = loaded(workspace)
    assert hooks.pre_tool_use(call) == PreVerdict()
    write(workspace / "check.sh", "touch ran")
    assert "changed since the project was trusted" in hooks.pre_tool_use(call).block
    assert not (workspace / "ran").exists()


names = st.sampled_from(
    ["hookSpecificOutput", "decision", "behavior", "permissionDecision", "continue", "allow", "deny"]
)
answers = st.recursive(
    names | st.booleans() | st.none(), lambda inner: st.lists(inner) | st.dictionaries(names, inner), max_leaves=4
)


@given(st.sampled_from(HOOK_EVENTS), answers.map(json.dumps) | st.text())
def test_no_output_allows_unless_it_says_so(event, text):
    try:
        answer = read_process(event, 0, text, "")
    except HookFault:
        return
    assert answer.decision != "allow" or '"behavior": "allow"' in text


@pytest.mark.parametrize("script", ["touch up; sleep 600", "exec <&- >&- 2>&-; touch up; sleep 600"])
def test_a_cancel_ends_a_hook_that_is_running(call, workspace, script):
    command = HookCommand("PreToolUse", "", script, 600, "hooks.json")
    hooks = Hooks([command], {}, lambda run: None, lambda value: value, (workspace / "up").exists)
    assert hooks.pre_tool_use(call).block.endswith("was ended, as the call was cancelled")
