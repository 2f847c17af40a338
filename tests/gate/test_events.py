"""The order and content of the event stream."""

import threading
from itertools import groupby

from tests.support import Recorder
from turngate import AttemptStarted, OutputReceived, Session, TurngateError


def names(events):
    return " ".join(name for name, _ in groupby(type(event).__name__ for event in events))


def test_a_denial_and_its_retry(workspace, outside):
    events, threads = [], set()
    with Session(workspace, approver=Recorder(), hooks={"PreToolUse": [lambda _: None]}) as session:
        session.subscribe(lambda _: threads.add(threading.get_ident()))
        result = session.shell(f"echo hi; touch {outside}/a", call_id="mine", on_event=events.append)
    assert names(events) == (
        "CallStarted HookRan ActionReady AttemptStarted OutputReceived Denied "
        "ApprovalRequested ApprovalResolved AttemptStarted OutputReceived CallCompleted"
    )
    last = {type(event).__name__: event for event in events}
    assert ({event.call_id for event in events}, threads) == ({"mine"}, {threading.get_ident()})
    assert last["Denied"].denial.target == f"{outside}/a"
    assert last["ApprovalResolved"].approval == result.approvals[0]
    assert last["AttemptStarted"].attempt.retry_reason == "sandbox_denied"
    assert last["OutputReceived"] == ("mine", "stdout", b"hi\n")
    assert last["CallCompleted"].result is result


def test_bad_input_and_unsubscribing(workspace):
    events = []
    with Session(workspace) as session:
        stop = session.subscribe(events.append)
        session.shell("")
        stop()
        session.shell("true")
    assert names(events) == "CallStarted CallCompleted"


def test_a_deferred_call_completes_once(workspace):
    events = []
    with Session(workspace, approval="untrusted", approver=Recorder("defer")) as session:
        pending = session.shell("touch a", on_event=events.append)
        assert names(events) == "CallStarted ActionReady ApprovalRequested"
        session.resume(pending.request.approval_id, "accept")
    assert names(events[3:]) == "ApprovalResolved AttemptStarted CallCompleted"


def test_a_listener_can_stop_an_attempt(workspace):
    def object_to_it(event):
        if isinstance(event, AttemptStarted):
            raise TurngateError("not now")

    with Session(workspace) as session:
        result = session.shell("touch a", on_event=object_to_it)
    assert (result.status, result.reason, (workspace / "a").exists()) == ("failed", "not now", False)


def test_a_running_commands_output_belongs_to_the_call_that_reads_it(workspace):
    events = []
    with Session(workspace) as session:
        session.subscribe(events.append)
        job = session.call("exec_command", {"cmd": "cat", "yield_time_ms": 250}).data["session_id"]
        session.call("write_stdin", {"session_id": job, "chars": "hi", "close_stdin": True})
    assert [event for event in events if isinstance(event, OutputReceived)] == [("c2", "stdout", b"hi")]
