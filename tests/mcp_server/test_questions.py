"""Questions by elicitation, on both generations of the protocol."""

import anyio
import pytest
from mcp import types

from tests.mcp_server.support import User, connected
from tests.support import needs
from turngate.mcp import turns

pytestmark = pytest.mark.anyio


@pytest.fixture
def write_outside(outside):
    return {"command": f"echo run >> runs; echo x > {outside}/file"}


def runs(workspace):
    return (workspace / "runs").read_text().count("run")


async def test_an_empty_form_means_once_and_no_attempt_is_repeated(workspace, outside, mode, write_outside):
    user = User()
    async with connected(workspace, mode, user) as client:
        record = (await client.call_tool("shell", write_outside)).structured_content
        assert (record["status"], len(record["attempts"]), runs(workspace)) == ("completed", 2, 2)
        assert [(a["by"], a["decision"]) for a in record["approvals"]] == [("user", "accept")]
        assert (outside / "file").read_text() == "x\n"
        assert f"Blocked: write {outside}/file" in user.forms[0].message
        await client.call_tool("shell", write_outside)
    assert len(user.forms) == 2


async def test_a_yes_for_the_session_is_remembered(workspace, mode, write_outside):
    user = User("accept_for_session")
    async with connected(workspace, mode, user) as client:
        results = [await client.call_tool("shell", write_outside) for _ in range(2)]
    assert ([result.structured_content["exit_code"] for result in results], len(user.forms)) == ([0, 0], 1)


async def test_always_outlives_the_server(workspace, outside, mode):
    user = User("accept_always")
    for _ in range(2):
        async with connected(workspace, mode, user) as client:
            assert not (await client.call_tool("shell", {"command": f"touch {outside}/file"})).is_error
    assert len(user.forms) == 1


@pytest.mark.parametrize(
    ("answer", "status"),
    [
        ("decline", "denied"),
        (types.ElicitResult(action="decline", content={"answer": "accept"}), "denied"),
        (types.ElicitResult(action="cancel"), "cancelled"),
        ("accept_unsandboxed", "denied"),
        ("defer", "denied"),
        (types.ElicitResult(action="accept", content={"answer": False}), "denied"),
    ],
)
async def test_anything_but_an_offered_yes_is_a_no(workspace, outside, mode, write_outside, answer, status):
    async with connected(workspace, mode, User(answer)) as client:
        result = await client.call_tool("shell", write_outside)
    assert (result.is_error, result.structured_content["status"], runs(workspace)) == (True, status, 1)
    assert not (outside / "file").exists()


async def test_a_client_that_cannot_elicit_gets_the_denial(workspace, outside, mode, write_outside):
    async with connected(workspace, mode) as client:
        result = await client.call_tool("shell", write_outside)
        escalated = await client.call_tool("shell", {**write_outside, "sandbox_permissions": "require_escalated"})
    record = result.structured_content
    assert (record["status"], record["approvals"][0]["by"]) == ("denied", "nobody")
    assert f"write {outside}/file" in result.content[0].text
    assert (escalated.structured_content["status"], runs(workspace)) == ("declined", 1)
    assert not (outside / "file").exists()


async def test_two_questions_in_one_call(workspace, mode, write_outside):
    user = User()
    async with connected(workspace, mode, user, approval="untrusted") as client:
        record = (await client.call_tool("shell", write_outside)).structured_content
    assert (record["status"], len(user.forms), runs(workspace)) == ("completed", 2, 2)
    assert "accept_unsandboxed" in user.choices()


async def test_parallel_calls_each_get_their_own_answer(workspace, base, mode):
    async def only_even(_context, form):
        return types.ElicitResult(action="accept" if "even" in form.message else "decline")

    folders = [base / f"{'odd' if number % 2 else 'even'}{number}" for number in range(6)]
    async with connected(workspace, mode, only_even) as client, anyio.create_task_group() as tasks:
        for folder in folders:
            folder.mkdir()
            tasks.start_soon(client.call_tool, "shell", {"command": f"touch {folder}/file"})
    assert [(folder / "file").exists() for folder in folders] == [True, False] * 3


@needs("curl")
@pytest.mark.parametrize(("tool", "key"), [("shell", "command"), ("exec_command", "cmd")])
async def test_a_held_connection_carries_on_after_the_answer(workspace, mode, site, tool, key):
    user = User()
    async with connected(workspace, mode, user) as client:
        result = await client.call_tool(tool, {key: f"echo run >> runs; {site.fetch}"})
    assert (result.structured_content["stdout"], runs(workspace), site.visits) == ("hello", 1, 1)
    assert f"Host: 127.0.0.1, port {site.server_port}" in user.forms[0].message


async def test_a_client_that_fails_to_ask_has_not_said_yes(workspace, outside, write_outside):
    async with connected(workspace, "legacy", User(types.ErrorData(code=-32603, message="no screen"))) as client:
        record = (await client.call_tool("shell", write_outside)).structured_content
    assert (record["status"], "no screen" in record["reason"], (outside / "file").exists()) == ("denied", True, False)


@pytest.mark.parametrize(("answer", "outlasts_a_pause"), [(None, False), ("accept_for_session", True)])
async def test_requested_permissions_last_for_their_span(
    workspace, outside, mode, monkeypatch, answer, outlasts_a_pause
):
    user = User(answer, "decline")
    touch = {"command": f"touch {outside}/file"}
    async with connected(workspace, mode, user) as client:
        await client.call_tool("request_permissions", {"permissions": {"write": [str(outside)]}})
        assert "pauses for 2 minutes" in user.choices()["accept"]
        assert not (await client.call_tool("shell", touch)).is_error
        monkeypatch.setattr(turns, "PAUSE_SECONDS", 0)
        assert (await client.call_tool("shell", touch)).is_error != outlasts_a_pause


async def test_a_turn_that_the_client_names_ends_when_the_name_changes(workspace, outside, mode, monkeypatch):
    def turn(name):
        return {"x-codex-turn-metadata": {"turn_id": name}}

    monkeypatch.setattr(turns, "PAUSE_SECONDS", 0)
    touch = {"command": f"touch {outside}/file"}
    async with connected(workspace, mode, User(None, "decline")) as client:
        await client.call_tool("request_permissions", {"permissions": {"write": [str(outside)]}}, meta=turn("one"))
        assert not (await client.call_tool("shell", touch, meta=turn("one"))).is_error
        assert (await client.call_tool("shell", touch, meta=turn("two"))).is_error


async def test_a_turn_that_the_guardian_ended_does_not_stop_the_server(workspace, monkeypatch, write_outside):
    def refuse(_review):
        return {"outcome": "deny", "risk_level": "high", "rationale": "no"}

    async with connected(workspace, "auto", guardian=refuse) as client:
        for _ in range(3):
            await client.call_tool("shell", write_outside)
        assert (await client.call_tool("shell", {"command": "true"})).structured_content["status"] == "cancelled"
        monkeypatch.setattr(turns, "PAUSE_SECONDS", 0)
        assert not (await client.call_tool("shell", {"command": "true"})).is_error
