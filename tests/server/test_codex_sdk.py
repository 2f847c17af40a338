"""OpenAI's own SDK, with `codex_bin` pointed at turngate."""

import json
import os
import sys
from pathlib import Path

import pytest

pytest.importorskip("openai_codex", reason="needs openai-codex, from the `peers` extra")

from openai_codex import Codex, CodexConfig, InvalidRequestError
from openai_codex.client import CodexClient
from openai_codex.generated import v2_all as models
from openai_codex.generated.notification_registry import NOTIFICATION_MODELS
from pydantic import RootModel

from turngate.server.protocol.methods import NOTIFICATIONS

Anything = RootModel[dict]


@pytest.fixture
def config(workspace):
    program = str(Path(sys.executable).with_name("turngate"))
    return CodexConfig(codex_bin=program, cwd=str(workspace), config_overrides=('sandbox_mode="read-only"',))


def test_the_high_level_client_starts_a_thread_and_interrupts_a_turn(config):
    with Codex(config) as codex:
        turn = codex.thread_start().turn("go")
        turn.interrupt()
        assert turn.run().status == models.TurnStatus.interrupted


def test_command_exec(config, workspace):
    with CodexClient(config) as client:
        client.initialize()

        def run(script, **params):
            params = {"command": ["sh", "-c", script], **params}
            return client.request("command/exec", params, response_model=models.CommandExecResponse)

        assert run("touch a").exit_code == 1
        assert run("touch b && echo done", sandboxPolicy={"type": "workspaceWrite"}).stdout == "done\n"
        assert os.listdir(workspace) == ["b"]
        run("printf a", processId="p", streamStdoutStderr=True)
        assert client.next_notification().payload.delta_base64 == "YQ=="
        with pytest.raises(InvalidRequestError):
            run("true", tty=True)


def test_a_turn_with_a_question(config, workspace):
    asked = []

    def handler(method, params):
        asked.append((method, params["denials"]))
        return {"decision": "accept"}

    with CodexClient(config, handler) as client:
        client.initialize()
        thread = client.thread_start({"approvalPolicy": "on-request"}).thread.id
        turn = client.turn_start(thread, "go").turn.id
        call = {"threadId": thread, "tool": "shell", "input": {"command": "touch a"}}
        assert client.request("tool/call", call, response_model=Anything).root["status"] == "completed"
        client.request("turn/end", {"threadId": thread}, response_model=Anything)
        assert client.wait_for_turn_completed(turn).turn.status == models.TurnStatus.completed
    assert asked == [("item/commandExecution/requestApproval", [{"op": "write", "target": str(workspace / "a")}])]
    assert os.listdir(workspace) == ["a"]


def test_every_notification_fits_the_sdks_model(start, workspace, outside):
    patch = "*** Begin Patch\n*** Add File: new\n+a\n*** Update File: a\n*** Move to: b\n@@\n+b\n*** End Patch"
    (workspace / ".turngate").mkdir()
    (workspace / ".turngate/config.toml").write_text("")
    hooks = {"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "true"}]}]}}
    (outside / "hooks.json").write_text(json.dumps(hooks))
    client = start("--hooks", outside / "hooks.json")
    thread = client.thread()
    client.call("turn/start", threadId=thread, approvalPolicy="untrusted")
    client.shell(thread, "touch a; echo a", "accept")
    client.answers = [{"decision": "accept"}]
    client.call("tool/call", threadId=thread, tool="apply_patch", input={"patch": patch})
    client.exec("echo a", processId="p", tty=True)
    client.call("thread/unsubscribe", threadId=thread)
    for method in NOTIFICATIONS:
        assert [NOTIFICATION_MODELS[method].model_validate(params) for params in client.sent(method)], method
    models.PermissionProfileListResponse.model_validate(client.call("permissionProfile/list"))
