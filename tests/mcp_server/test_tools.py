"""The tools as the SDK's client sees them. It checks each result against the tool's output schema."""

import pytest
from mcp import MCPError

from tests.mcp_server.support import User, connected, spawned

pytestmark = pytest.mark.anyio


def audit_trail(home):
    return "".join(path.read_text() for path in home.rglob("*.jsonl"))


async def test_the_five_tools_and_the_instructions(workspace, mode):
    async with connected(workspace, mode) as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert str(workspace) in client.instructions
        with pytest.raises(MCPError, match="read_file") as unknown:
            await client.call_tool("read_file", {"path": "x"})
    assert unknown.value.code == -32602
    assert set(tools) == {"shell", "apply_patch", "exec_command", "write_stdin", "request_permissions"}
    assert not any(tool.annotations.read_only_hint for tool in tools.values())
    assert [name for name, tool in tools.items() if not tool.annotations.destructive_hint] == ["request_permissions"]


async def test_a_command_that_exits_badly_is_no_tool_error(workspace, mode):
    async with connected(workspace, mode) as client:
        result = await client.call_tool("shell", {"command": "echo é; echo oops >&2; exit 3"})
    record = result.structured_content
    assert (result.is_error, record["exit_code"], record["stdout"], record["stderr"]) == (False, 3, "é\n", "oops\n")
    assert "Exit code: 3" in result.content[0].text


@pytest.mark.parametrize("extra", [{"sandbox": "danger-full-access"}, {"approval": "never"}, {"timeout_ms": "soon"}])
async def test_bad_input_is_a_result_and_never_a_policy(workspace, mode, extra):
    async with connected(workspace, mode) as client:
        result = await client.call_tool("shell", {"command": "touch ran", **extra})
    assert (result.is_error, result.structured_content["status"]) == (True, "failed")
    assert next(iter(extra)) in result.content[0].text
    assert not (workspace / "ran").exists()


async def test_a_patch_is_shown_before_it_is_applied(workspace, outside, mode):
    (outside / "notes").write_text("old\n")
    patch = f"*** Begin Patch\n*** Update File: {outside}/notes\n@@\n-old\n+new\n*** End Patch\n"
    user = User("decline", None)
    async with connected(workspace, mode, user) as client:
        assert (await client.call_tool("apply_patch", {"patch": patch})).is_error
        assert (outside / "notes").read_text() == "old\n"
        assert not (await client.call_tool("apply_patch", {"patch": patch})).is_error
    assert (outside / "notes").read_text() == "new\n"
    assert f"Files: update {outside}/notes" in user.forms[0].message
    assert "  | -old\n  | +new\n" in user.forms[0].message


async def test_a_running_command_outlasts_its_turn(workspace, mode):
    async with connected(workspace, mode) as client:
        command = {"cmd": "read word; echo got $word", "tty": True, "yield_time_ms": 10}
        started = await client.call_tool("exec_command", command)
        typed = {
            "session_id": started.structured_content["data"]["session_id"],
            "chars": "it\n",
            "yield_time_ms": 20000,
        }
        ended = await client.call_tool("write_stdin", typed, meta={"x-codex-turn-metadata": {"turn_id": "next"}})
    assert ("got it" in ended.structured_content["stdout"], ended.structured_content["exit_code"]) == (True, 0)


async def test_what_a_hook_replaces_reaches_the_client_by_no_way(workspace, mode):
    hooks = {"PostToolUse": [lambda _: {"decision": "block", "reason": "withheld"}]}
    heard = []

    async def hear(_progress, _total, message):
        heard.append(message)

    async with connected(workspace, mode, hooks=hooks) as client:
        result = await client.call_tool("shell", {"command": "echo fake-secret; sleep 0.4"}, progress_callback=hear)
    assert (set(heard), "withheld" in result.content[0].text) == ({"running"}, True)
    assert "fake-secret" not in result.model_dump_json()


async def test_the_flags_set_the_policy_and_calls_are_audited(workspace, home, mode):
    async with spawned(workspace, mode, User(), "--sandbox", "read-only", "--timeout", 1) as client:
        written = await client.call_tool("shell", {"command": "touch file"})
        slow = await client.call_tool("shell", {"command": "sleep 60", "timeout_ms": 90000})
    assert [attempt["type"] for attempt in written.structured_content["attempts"]] == ["read-only"] * 2
    assert ((workspace / "file").exists(), slow.structured_content["status"]) == (True, "timed_out")
    assert "touch file" in audit_trail(home)


async def test_no_audit(workspace, home):
    async with spawned(workspace, "auto", None, "--no-audit") as client:
        assert not (await client.call_tool("shell", {"command": "touch file"})).is_error
    assert "touch file" not in audit_trail(home)
