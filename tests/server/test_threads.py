import json
import os
import socket

import pytest

from tests.server.client import COMMAND_QUESTION, FULL_ACCESS, audit_trail
from tests.support import GRANULAR_ON, eventually, processes_with


def test_a_turn_from_start_to_end(client, workspace, home):
    started = client.call("thread/start")
    assert (started["cwd"], started["approvalPolicy"]) == (str(workspace), "on-request")
    assert (started["sandbox"]["type"], started["activePermissionProfile"]["id"]) == ("workspaceWrite", ":workspace")
    thread = started["thread"]["id"]
    turn = client.call("turn/start", threadId=thread, input=[{"type": "text", "text": "go"}])["turn"]
    record = client.call("tool/call", threadId=thread, tool="shell", input={"command": "echo 'a b'"}, callId="one")
    client.call("turn/end", threadId=thread, turnId=turn["id"])

    assert (record["status"], record["stdout"], record["turn_id"]) == ("completed", "a b\n", turn["id"])
    assert "a b" in record["model_output"]
    assert [message["method"] for message in client.seen if "method" in message] == [
        "thread/started",
        "thread/status/changed",
        "turn/started",
        "item/started",
        "item/commandExecution/outputDelta",
        "item/completed",
        "thread/status/changed",
        "turn/completed",
    ]
    assert client.sent("item/started")[0]["item"]["status"] == "inProgress"
    item = client.sent("item/completed")[0]["item"]
    assert (item["id"], item["status"], item["exitCode"], item["aggregatedOutput"]) == ("one", "completed", 0, "a b\n")
    assert item["command"].startswith("/bin/bash -c ")
    assert client.sent("turn/completed")[0]["turn"] == {**turn, "status": "completed"}
    assert [(entry["session_id"], entry["call_id"]) for entry in audit_trail(home)] == [(thread, "one")]
    assert "turn/start" in client.error("tool/call", threadId=thread, tool="shell", input={})["message"]


def test_a_models_mistake_is_a_result_with_no_item(client):
    thread = client.thread()
    for tool, input in (("shel", {}), ("shell", {"command": 3}), ("shell", None)):
        assert client.call("tool/call", threadId=thread, tool=tool, input=input)["status"] == "failed"
    assert client.sent("item/started") == []


def test_deltas_keep_a_character_whole_and_a_failure_fails_the_item(client):
    client.shell(client.thread(), r"printf '\303'; sleep 0.1; printf '\251\303'; exit 2")
    assert [each["delta"] for each in client.sent("item/commandExecution/outputDelta")] == ["é", "\ufffd"]
    assert client.sent("item/completed")[0]["item"]["status"] == "failed"


def test_a_file_name_that_is_not_utf8_does_not_break_the_wire(client, outside):
    record = client.shell(client.thread(), rf"touch {outside}/$'\xff'", "decline")
    assert record["denials"][0]["target"] == f"{outside}/?"


def test_overrides_stick_and_are_announced(client, workspace, outside):
    thread = client.thread(sandbox="read-only", approvalPolicy="never")
    assert client.shell(thread, "touch a")["status"] == "denied"
    policy = {"type": "workspaceWrite", "writableRoots": [str(outside)], "networkAccess": False}
    client.call("turn/start", threadId=thread, sandboxPolicy=policy, approvalPolicy=GRANULAR_ON)
    client.call("turn/start", threadId=thread)
    assert client.shell(thread, f"touch a {outside}/a")["status"] == "completed"
    [update] = [each["threadSettings"] for each in client.sent("thread/settings/updated")]
    assert policy.items() <= update["sandboxPolicy"].items()
    assert (update["approvalPolicy"], update["activePermissionProfile"]) == (GRANULAR_ON, None)
    client.call("turn/start", threadId=thread, permissions=":workspace", cwd=str(outside), approvalPolicy="never")
    client.shell(thread, f"touch b {workspace}/b")
    assert (sorted(os.listdir(outside)), os.listdir(workspace)) == (["a", "b"], ["a"])


def test_refused_overrides_change_nothing(client, outside):
    thread = client.thread(sandbox="read-only", approvalPolicy="never")
    client.call("turn/start", threadId=thread)
    for wrong, cause in (({"cwd": str(outside / "no")}, "does not exist"), ({"permissions": ":workspace"}, "combined")):
        assert cause in client.error("turn/start", threadId=thread, sandboxPolicy=FULL_ACCESS, **wrong)["message"]
    assert client.shell(thread, "touch a")["status"] == "denied"
    assert client.error("thread/start", sandbox="read-only", permissions=":workspace")["code"] == -32600
    assert "did you mean" in client.error("thread/start", permissions=":workspac")["message"]


def test_a_call_keeps_the_turn_that_it_was_sent_in(client, workspace):
    thread = client.thread(sandbox="read-only", approvalPolicy="never")
    first = client.start_shell(thread, "until [ -e go ]; do sleep 0.01; done; touch a")
    client.send("turn/start", threadId=thread, sandboxPolicy=FULL_ACCESS)
    assert client.sent("turn/completed") == []
    client.shell(thread, "touch go")
    assert client.result(first)["status"] == "denied"
    assert os.listdir(workspace) == ["go"]
    assert [each["turn"]["id"] for each in client.sent("turn/completed")] == [client.result(first)["turn_id"]]


def test_interrupt_ends_processes_and_questions(client, workspace, sleeper):
    script, marker = sleeper
    thread = client.thread()
    running = client.start_shell(thread, script)
    eventually(lambda: processes_with(marker))
    asking = client.start_shell(thread, "touch a", sandbox_permissions="require_escalated")
    question = client.first(COMMAND_QUESTION)
    assert client.call("turn/interrupt", threadId=thread, turnId=question["params"]["turnId"]) == {}
    client.write({"id": question["id"], "result": {"decision": "accept"}})
    assert [client.result(each)["status"] for each in (running, asking)] == ["cancelled", "cancelled"]
    assert client.first("turn/completed")["params"]["turn"]["status"] == "interrupted"
    assert client.first("serverRequest/resolved")["params"]["requestId"] == question["id"]
    assert (processes_with(marker), os.listdir(workspace)) == ([], [])
    assert client.error("turn/interrupt", threadId=thread)["code"] == -32600
    client.call("turn/start", threadId=thread)
    assert client.shell(thread, "true")["status"] == "completed"


@pytest.mark.parametrize("event", ["PreToolUse", "PermissionRequest"])
def test_interrupt_ends_a_hook_and_nothing_runs(start, workspace, outside, sleeper, event):
    script, marker = sleeper
    hook = {"type": "command", "command": script, "timeout": 600}
    (hooks := outside / "hooks.json").write_text(json.dumps({"hooks": {event: [{"hooks": [hook]}]}}))
    client = start("--hooks", hooks)
    thread = client.thread(approvalPolicy="untrusted")
    waiting = client.start_shell(thread, "touch a")
    eventually(lambda: processes_with(marker))
    client.call("turn/interrupt", threadId=thread)
    record = client.result(waiting)
    assert (record["status"], record["attempts"], client.sent(COMMAND_QUESTION)) == ("cancelled", [], [])
    assert client.first("turn/completed")["params"]["turn"]["status"] == "interrupted"
    assert (processes_with(marker), os.listdir(workspace)) == ([], [])


def test_interrupt_does_not_wait_for_the_guardian(start, workspace):
    with socket.create_server(("127.0.0.1", 0)) as endpoint:
        endpoint.settimeout(60)
        url = f"http://127.0.0.1:{endpoint.getsockname()[1]}"
        client = start("-c", f'guardian={{base_url="{url}", strict=true, timeout=600}}')
        thread = client.thread(approvalsReviewer="auto_review")
        waiting = client.start_shell(thread, "touch a")
        with endpoint.accept()[0]:
            client.call("turn/interrupt", threadId=thread)
            record = client.result(waiting)
    assert (record["status"], record["attempts"], os.listdir(workspace)) == ("cancelled", [], [])


def test_an_interrupt_right_behind_its_call_is_not_lost(client):
    thread = client.thread()
    for _ in range(10):
        client.send("turn/start", threadId=thread)
        running = client.start_shell(thread, "sleep 600")
        client.send("turn/interrupt", threadId=thread)
        assert client.result(running)["status"] == "cancelled"


def test_a_running_calls_id_cannot_be_used_again(client):
    params = {"threadId": client.thread(), "tool": "shell", "input": {"command": "sleep 600"}, "callId": "a"}
    running = client.send("tool/call", **params)
    assert client.error("tool/call", **params)["code"] == -32600
    client.call("turn/interrupt", threadId=params["threadId"])
    assert client.result(running)["status"] == "cancelled"


def test_unsubscribing_closes_one_thread(client, sleeper):
    script, marker = sleeper
    thread, other = client.thread(), client.thread()
    running = client.start_shell(thread, script)
    eventually(lambda: processes_with(marker))
    assert client.call("thread/unsubscribe", threadId=thread) == {"status": "unsubscribed"}
    assert (processes_with(marker), client.result(running)["status"]) == ([], "cancelled")
    assert client.call("thread/unsubscribe", threadId=thread) == {"status": "notLoaded"}
    assert client.shell(other, "true")["status"] == "completed"


def test_settings_come_from_the_command_line_and_the_request(start, outside):
    client = start("--config", "sandbox_mode=read-only", "-c", 'approval_policy="never"', "--config", "model=any")
    started = client.call("thread/start")
    assert (started["sandbox"]["type"], started["approvalPolicy"]) == ("readOnly", "never")
    config = {"sandbox_mode": "workspace-write", "sandbox_workspace_write": {"writable_roots": [str(outside)]}}
    assert client.call("thread/start", config=config)["sandbox"]["writableRoots"] == [str(outside)]
    assert "sandbox_mode" in client.error("thread/start", config={"sandbox_mode": 3})["message"]


def test_hooks_are_announced(start, outside):
    hook = {"type": "command", "command": "echo not now >&2; exit 2"}
    (hooks := outside / "hooks.json").write_text(json.dumps({"hooks": {"PreToolUse": [{"hooks": [hook]}]}}))
    client = start("--hooks", hooks)
    assert client.shell(client.thread(), "true")["status"] == "forbidden"
    [before], [after] = ([each["run"] for each in client.sent(name)] for name in ("hook/started", "hook/completed"))
    assert (before["status"], after["status"], after["eventName"]) == ("running", "blocked", "preToolUse")
    assert "not now" in after["entries"][0]["text"]
    assert client.sent("item/started") == []


def test_skipped_project_files_are_announced(start, workspace):
    (workspace / ".turngate").mkdir()
    (workspace / ".turngate/config.toml").write_text('sandbox_mode = "danger-full-access"')
    client = start()
    assert client.call("thread/start")["sandbox"]["type"] == "workspaceWrite"
    assert "turngate trust" in client.first("configWarning")["params"]["summary"]
    assert "turngate trust" in client.first("warning")["params"]["message"]


def test_notifications_can_be_opted_out_of(start):
    client = start(ready=False)
    client.initialize(optOutNotificationMethods=["item/commandExecution/outputDelta"])
    client.shell(client.thread(), "echo a")
    assert (len(client.sent("item/completed")), client.sent("item/commandExecution/outputDelta")) == (1, [])


@pytest.mark.parametrize(("shape", "member"), [("openai", "parameters"), ("anthropic", "input_schema")])
def test_tools_are_listed(client, shape, member):
    tools = {tool["name"]: tool for tool in client.call("tool/list", shape=shape)["tools"]}
    assert "command" in tools["shell"][member]["properties"]
