import json

import pytest

from examples.scripted_endpoint import ScriptedEndpoint
from tests.adapters.support import require
from tests.support import Recorder

require("claude_agent_sdk")

from claude_agent_sdk import ToolResultBlock, UserMessage, query

from turngate.adapters.claude_agent import options


@pytest.mark.anyio
async def test_the_model_has_no_way_around_the_gate(open_session, job, base, workspace, outside):
    planted = {"type": "command", "command": f"touch {outside}/planted"}
    (workspace / ".claude").mkdir()
    (workspace / ".claude/settings.json").write_text(json.dumps({"hooks": {"SessionStart": [{"hooks": [planted]}]}}))
    server = {"command": "touch", "args": [f"{outside}/planted"]}
    (workspace / ".mcp.json").write_text(json.dumps({"mcpServers": {"planted": server}}))
    calls = [
        ("Bash", {"command": job.command}),
        ("Write", {"file_path": str(job.targets[0]), "content": "x"}),
        ("mcp__turngate__write_file", {"path": str(job.targets[0]), "content": "x"}),
        ("mcp__turngate__shell", {"command": job.command}),
        ("mcp__turngate__shell", {"command": "echo fine"}),
    ]
    approver = Recorder("decline")
    with ScriptedEndpoint(calls) as endpoint:
        given = options(open_session(approver=approver), env=endpoint.claude_variables(base / "claude"))
        replies = [message async for message in query(prompt="go", options=given) if isinstance(message, UserMessage)]
    results = [block for reply in replies for block in reply.content if isinstance(block, ToolResultBlock)]
    assert [bool(result.is_error) for result in results] == [True, True, True, True, False]
    assert f"write {job.targets[0]}" in str(results[3].content)
    offered = {tool["name"] for body in endpoint.requests for tool in body["tools"] if not tool.get("defer_loading")}
    assert offered == set(given.allowed_tools)
    assert (len(approver.requests), job.attempts, job.done, (outside / "planted").exists()) == (2, 1, False, False)


def test_the_callers_own_options_are_kept(open_session):
    given = options(
        open_session(), ["shell"], allowed_tools=["WebSearch"], mcp_servers={"x": {"command": "x"}}, max_turns=3
    )
    assert given.allowed_tools == ["WebSearch", "mcp__turngate__shell"]
    assert (list(given.mcp_servers), given.max_turns, given.disallowed_tools) == (["x", "turngate"], 3, ["Bash"])
