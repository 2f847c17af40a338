"""What `command/exec` does beyond Codex's."""

import base64
import os

from tests.server.client import FULL_ACCESS, audit_trail
from turngate.server.limits import RUNNING_REQUESTS


def test_a_forbidden_rule_stops_it_and_both_are_in_the_trail(start, workspace, outside, home):
    (rules := outside / "a.rules").write_text('prefix_rule(["touch", "a"], "forbidden", justification="not that")')
    client = start("--rules", rules)
    error = client.error("command/exec", command=["sh", "-c", "touch a"], sandboxPolicy=FULL_ACCESS)
    assert error["code"] == -32600
    assert "not that" in error["message"]
    assert client.exec("touch b")["exitCode"] == 0
    assert os.listdir(workspace) == ["b"]
    trail = [(entry["tool"], entry["status"], entry["exit_code"]) for entry in audit_trail(home)]
    assert trail == [("command/exec", "forbidden", None), ("command/exec", "completed", 0)]


def test_the_trail_can_be_switched_off(start, home):
    assert start("--no-audit").exec("true")["exitCode"] == 0
    assert audit_trail(home) == []


def test_workspace_write_opens_the_requests_folder_and_not_the_servers(client, workspace, outside):
    client.exec(f"touch a {workspace}/a", cwd=str(outside), sandboxPolicy={"type": "workspaceWrite"})
    assert (os.listdir(outside), os.listdir(workspace)) == (["a"], [])


def test_a_policy_holds_for_one_command(client, outside):
    assert client.exec(f"touch {outside}/a", sandboxPolicy=FULL_ACCESS)["exitCode"] == 0
    assert client.exec(f"touch {outside}/b")["exitCode"] == 1


def test_the_servers_timeout_is_the_default(start):
    client = start("--timeout", "0.2")
    assert client.exec("sleep 30")["exitCode"] == 124
    assert client.shell(client.thread(), "sleep 30")["status"] == "timed_out"


def test_requests_sent_together_take_effect_in_order(client):
    for _ in range(20):
        client.seen.clear()
        running = client.send("command/exec", command=["cat"], processId="p", streamStdin=True)
        for digit in b"0123456789":
            client.send("command/exec/write", processId="p", deltaBase64=base64.b64encode(bytes([digit])).decode())
        client.send("command/exec/write", processId="p", closeStdin=True)
        assert client.result(running)["stdout"] == "0123456789"


def test_commands_run_side_by_side(client):
    wait = "touch {}; until [ -e a -a -e b -a -e c ]; do sleep 0.01; done"
    running = [client.send("command/exec", command=["sh", "-c", wait.format(name)]) for name in "abc"]
    assert [client.result(each)["exitCode"] for each in running] == [0, 0, 0]


def test_one_request_too_many_is_refused_and_the_rest_can_still_be_steered(client):
    def cat(number):
        params = {"processId": str(number), "streamStdin": True, "disableTimeout": True, "sandboxPolicy": FULL_ACCESS}
        return client.send("command/exec", command=["cat"], **params)

    running = [cat(number) for number in range(RUNNING_REQUESTS)]
    assert client.reply(cat("extra"))["error"]["code"] == -32001
    for number in range(RUNNING_REQUESTS):
        client.send("command/exec/write", processId=str(number), closeStdin=True)
    assert {client.result(each)["exitCode"] for each in running} == {0}
    assert client.exec("echo again")["stdout"] == "again\n"


def test_bytes_that_are_not_utf8_are_replaced(client):
    assert client.exec(r"printf '\377é'")["stdout"] == "\ufffdé"


def test_a_bad_variable_name_is_refused(client):
    assert client.error("command/exec", command=["true"], env={"a=b": "c"})["code"] == -32602
