import json

import pytest

from tests.adapters.support import require
from tests.support import Recorder

require("agents")

from agents import Agent, Runner
from agents.testing import ScriptedModel, assistant_message, function_call
from openai.types.responses import ResponseApplyPatchToolCall, ResponseFunctionShellToolCall

from turngate import AsyncSession, ConfigError
from turngate.adapters.openai_agents import function_tools, tools

pytestmark = pytest.mark.anyio


def shell(*commands, **more):
    action = {"commands": commands, **more}
    return ResponseFunctionShellToolCall(type="shell_call", id="s", call_id="s", status="completed", action=action)


def patch(type, path, **more):
    name, operation = f"{type}:{path}", {"type": type, "path": str(path), **more}
    return ResponseApplyPatchToolCall(
        type="apply_patch_call", id=name, call_id=name, status="completed", operation=operation
    )


async def outputs(tools, *calls):
    model = ScriptedModel([*([call] for call in calls), [assistant_message("done")]])
    run = await Runner.run(Agent(name="test", model=model, tools=tools), "go")
    return [item.raw_item for item in run.new_items if item.type == "tool_call_output_item"]


async def test_an_awaited_session_and_approver_retry_once(workspace, job):
    async def approve(request):
        return "accept"

    async with AsyncSession(workspace, approver=approve) as session:
        [item] = await outputs(tools(session), shell(job.command, "echo out; echo err >&2; exit 3"))
    assert (job.attempts, job.done) == (2, True)
    assert item["output"][1] == {"stdout": "out\n", "stderr": "err\n", "outcome": {"type": "exit", "exit_code": 3}}


async def test_commands_after_a_refused_one_do_not_run(open_session, job, workspace):
    [item] = await outputs(tools(open_session(approver=Recorder("decline"))), shell(job.command, "touch later"))
    denied, skipped = item["output"]
    assert f"write {job.targets[0]}" in denied["stderr"]
    assert "additional_permissions" not in denied["stderr"]
    assert skipped["outcome"]["exit_code"] == 126
    assert (job.attempts, job.done, (workspace / "later").exists()) == (1, False, False)


async def test_a_timeout_keeps_the_output_so_far(open_session):
    [item] = await outputs(tools(open_session()), shell("echo begun; sleep 60", timeout_ms=2000))
    assert (item["output"][0]["outcome"], item["output"][0]["stdout"]) == ({"type": "timeout"}, "begun\n")


async def test_patches_create_update_and_delete(open_session, workspace):
    (workspace / "old").write_text("x\n")
    items = await outputs(
        tools(open_session()),
        patch("create_file", "a/new", diff="+one\n+two\n"),
        patch("update_file", "a/new", diff="@@\n one\n-two\n+three\n"),
        patch("delete_file", "old"),
    )
    assert [item["status"] for item in items] == ["completed"] * 3
    assert (workspace / "a/new").read_text() == "one\nthree\n"
    assert not (workspace / "old").exists()


@pytest.mark.parametrize("answer", ["accept", "decline"])
async def test_a_patch_outside_is_a_question(open_session, outside, answer):
    approver = Recorder(answer)
    [item] = await outputs(tools(open_session(approver=approver)), patch("create_file", outside / "f", diff="+x\n"))
    assert [request.kind for request in approver.requests] == ["patch"]
    assert (outside / "f").exists() == (item["status"] == "completed") == (answer == "accept")


@pytest.mark.parametrize(("path", "diff"), [("a", "+x\n*** Delete File: kept\n"), ("a\n*** Delete File: kept", "+x\n")])
async def test_an_operation_touches_one_file(open_session, workspace, path, diff):
    (workspace / "kept").write_text("x\n")
    [item] = await outputs(tools(open_session()), patch("create_file", path, diff=diff))
    assert item["status"] == "failed"
    assert [path.name for path in workspace.iterdir()] == ["kept"]


async def test_function_tools_run_and_report_bad_arguments(open_session, job):
    arguments = [json.dumps({"command": job.command}), "{", "[]"]
    calls = [function_call("shell", text, call_id=str(number)) for number, text in enumerate(arguments)]
    items = await outputs(function_tools(open_session(approver=Recorder())), *calls)
    assert [item["output"].split(":")[0] for item in items] == ["Exit code", "Failed", "Failed"]
    assert (job.attempts, job.done) == (2, True)


async def test_an_unknown_tool_name_is_the_callers_mistake(open_session):
    with pytest.raises(ConfigError, match="bash"):
        function_tools(open_session(), ["bash"])
