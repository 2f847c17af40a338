"""A cancel waits for no hook and no guardian, and their late yes does nothing."""

import asyncio
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import eventually
from turngate import Action, ApprovalResolved, AttemptStarted, Session, Tool
from turngate.gate.hooks import runner
from turngate.tools.files.content import Cargo

YES = {
    "PreToolUse": None,
    "PermissionRequest": {"hookSpecificOutput": {"decision": {"behavior": "allow"}}},
    "PostToolUse": None,
    "guardian": {"outcome": "allow", "rationale": "fine"},
}


class Stuck:
    """A hook or guardian that says yes once it is released."""

    def __init__(self, role):
        self.role, self.entered, self.released, self.left = role, *(threading.Event() for _ in range(3))

    def plain(self, _):
        self.entered.set()
        self.released.wait()
        self.left.set()
        return YES[self.role]

    async def coroutine(self, _):
        self.entered.set()
        try:
            await asyncio.Event().wait()
        finally:
            self.left.set()

    def options(self, kind):
        if self.role == "guardian":
            return {"guardian": getattr(self, kind), "strict_review": True}
        return {"hooks": {self.role: [getattr(self, kind)]}, "approval": "untrusted", "approver": lambda _: "accept"}


def cancel_from_a_thread(session, stuck, script):
    with ThreadPoolExecutor() as pool:
        call = pool.submit(session.shell, script)
        stuck.entered.wait()
        session.cancel()
        call.result()


def cancel_the_task(session, stuck, script):
    async def main():
        task = asyncio.create_task(session.awaited().shell(script))
        await asyncio.to_thread(stuck.entered.wait)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(main())


@pytest.mark.parametrize("cancel", [cancel_from_a_thread, cancel_the_task])
@pytest.mark.parametrize("kind", ["plain", "coroutine"])
@pytest.mark.parametrize("role", ["PreToolUse", "PermissionRequest", "guardian"])
def test_a_cancel_does_not_wait_for_a_decider(workspace, role, kind, cancel):
    stuck, events = Stuck(role), []
    with Session(workspace, **stuck.options(kind)) as session:
        session.subscribe(events.append)
        cancel(session, stuck, "touch a")
        heard = len(events)
        stuck.released.set()
        eventually(stuck.left.is_set)
    assert (len(events), events[-1].result.status, events[-1].result.attempts) == (heard, "cancelled", [])
    answers = [event.approval.decision for event in events if isinstance(event, ApprovalResolved)]
    assert answers == ([] if role == "PreToolUse" else ["cancel"])
    assert not (workspace / "a").exists()


@pytest.mark.parametrize("kind", ["plain", "coroutine"])
def test_output_is_withheld_from_a_redactor_that_outlasts_a_cancel(workspace, monkeypatch, kind):
    monkeypatch.setitem(runner.SECONDS_AFTER_A_CANCEL, "PostToolUse", 0.01)
    stuck, events = Stuck("PostToolUse"), []
    with Session(workspace, **stuck.options(kind)) as session:
        session.subscribe(events.append)
        cancel_from_a_thread(session, stuck, "echo hunter$((1+1))")
    stuck.released.set()
    assert "withheld" in events[-1].result.model_output
    assert "hunter2" not in events[-1].result.model_output


def test_a_cancel_starts_no_further_hook_but_those_that_come_after_the_command(workspace, monkeypatch):
    monkeypatch.setitem(runner.SECONDS_AFTER_A_CANCEL, "PostToolUse", 600)
    ran = []

    async def note(payload):
        ran.append(payload["hook_event_name"])

    with Session(workspace, hooks={"PreToolUse": [lambda _: session.cancel(), note]}) as session:
        assert session.shell("true").status == "cancelled"
    with Session(workspace, hooks={"PostToolUse": [lambda _: session.cancel(), note]}) as session:
        session.shell("true")
    assert ran == ["PostToolUse"]


@pytest.mark.parametrize("moment", ["as the attempt starts", "on the way to the worker"])
@pytest.mark.parametrize(
    ("tool", "input"),
    [
        ("apply_patch", {"patch": f"*** Begin Patch\n*** Add File: a\n+{'x' * 600_000}\n*** End Patch"}),
        ("write_file", {"path": "a", "content": "x"}),
    ],
    ids=["patch", "write"],
)
def test_a_write_that_has_not_begun_is_cancelled(workspace, monkeypatch, tool, input, moment):
    with Session(workspace) as session, monkeypatch.context() as patched:
        loads = Cargo.loads
        if moment == "as the attempt starts":
            stop = session.subscribe(lambda event: isinstance(event, AttemptStarted) and session.cancel())
        else:
            patched.setattr(Cargo, "loads", lambda cargo: session.cancel() or loads(cargo))
            stop = patched.undo
        assert (session.call(tool, input).status, os.listdir(workspace)) == ("cancelled", [])
        stop()
        assert session.call("write_file", {"path": "b", "content": "whole"}).status == "completed"
    assert (workspace / "b").read_text() == "whole"


def test_a_cancelled_tool_starts_no_further_command(workspace):
    went_on = []

    class TwoSteps(Tool, Action):
        name = "two_steps"

        def prepare(self, input, call):
            return self

        def run(self, attempt):
            session.cancel()
            went_on.append(attempt.execute("touch a"))
            return went_on[0]

    with Session(workspace, approval="never") as session:
        session.register_tool(TwoSteps())
        result = session.call("two_steps", {})
    assert (result.status, len(result.attempts), went_on, os.listdir(workspace)) == ("cancelled", 1, [], [])
