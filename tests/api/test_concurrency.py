"""Both kinds of session, with threads, loops, cancelling and closing."""

import asyncio
import contextvars
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import Recorder, eventually, processes_with
from turngate import AsyncSession, CallCompleted, OutputReceived, TurngateError

WHO = contextvars.ContextVar("who")


def tree(marker):
    return f"sleep {marker} & (sleep {marker} &); touch started; sleep {marker}"


def meeting(number, of):
    """Ends only if all of them run at once."""
    return f"touch m{number}; until [ $(ls m* | wc -l) = {of} ]; do sleep .02; done; echo {number}"


def test_threads_run_side_by_side(session):
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda number: session.shell(meeting(number, 6), timeout_ms=60_000), range(6)))
    assert [result.stdout for result in results] == [f"{number}\n" for number in range(6)]
    assert len({result.call_id for result in results}) == 6


def test_tasks_run_side_by_side(workspace):
    async def main():
        async with AsyncSession(workspace) as session:
            return await asyncio.gather(*(session.shell(meeting(number, 6), timeout_ms=60_000) for number in range(6)))

    assert [result.stdout for result in asyncio.run(main())] == [f"{number}\n" for number in range(6)]


@pytest.mark.parametrize("awaited", [False, True])
def test_a_coroutine_approver_inside_a_running_loop(open_session, awaited):
    seen = []

    async def approve(request):
        await asyncio.sleep(0)
        seen.append((WHO.get(), asyncio.get_running_loop()))
        return "accept"

    async def main():
        WHO.set("caller")
        session = open_session(approver=approve)
        result = await session.awaited().shell("touch $OUT/a") if awaited else session.shell("touch $OUT/a")
        assert (result.exit_code, seen[0][0], seen[0][1] is asyncio.get_running_loop()) == (0, "caller", awaited)

    asyncio.run(main())


def test_a_coroutine_listener(session):
    heard = []

    async def hear(event):
        if isinstance(event, OutputReceived):
            heard.append(event.data)

    session.shell("printf a", on_event=hear)
    asyncio.run(session.awaited().shell("printf b", on_event=hear))
    assert heard == [b"a", b"b"]


@pytest.mark.parametrize("sandbox", ["workspace-write", "danger-full-access"])
@pytest.mark.parametrize("how", ["cancel", "close"])
def test_ending_a_call_from_another_thread(open_session, workspace, marker, sandbox, how):
    session = open_session(sandbox=sandbox)
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(session.shell, tree(marker), call_id="mine")
        eventually((workspace / "started").exists)
        with pytest.raises(TurngateError, match="already running"):
            session.shell("true", call_id="mine")
        getattr(session, how)()
        assert call.result().status == "cancelled"
    eventually(lambda: not processes_with(marker))


@pytest.mark.parametrize("delay", [0, 0.001, 0.005, 0.02, 0.05])
def test_closing_while_a_call_starts(session, marker, delay):
    closer = threading.Timer(delay, session.close)
    result = session.shell(["sleep", marker], on_event=lambda _: closer.ident or closer.start())
    closer.join()
    assert result.status == "cancelled"
    eventually(lambda: not processes_with(marker))
    with pytest.raises(TurngateError, match="closed"):
        session.shell("true")


def test_a_cancelled_task_takes_the_tree_with_it(session, workspace, marker):
    async def main():
        task = asyncio.create_task(session.awaited().shell(tree(marker)))
        await asyncio.to_thread(eventually, (workspace / "started").exists)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert not processes_with(marker)

    asyncio.run(main())
    assert session.shell("true").exit_code == 0


@pytest.mark.parametrize("awaited", [False, True])
def test_cancelling_reaches_a_coroutine_approver(open_session, workspace, awaited):
    asked, interrupted = threading.Event(), threading.Event()

    async def never_answer(request):
        asked.set()
        try:
            await asyncio.Event().wait()
        finally:
            interrupted.set()

    session = open_session(approval="untrusted", approver=never_answer)
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(lambda: asyncio.run(session.awaited().shell("> a")) if awaited else session.shell("> a"))
        assert asked.wait(20)
        session.cancel()
        assert call.result().status == "cancelled"
    assert interrupted.wait(20) and not (workspace / "a").exists()


def test_a_yes_that_comes_after_the_task_was_cancelled_does_nothing(open_session, workspace):
    asked, may_answer, events = threading.Event(), threading.Event(), []

    def answer_late(request):
        asked.set()
        may_answer.wait(20)
        return "accept"

    async def main():
        session = open_session(approval="untrusted", approver=answer_late).awaited()
        task = asyncio.create_task(session.shell("touch a", on_event=events.append))
        await asyncio.to_thread(asked.wait, 20)
        task.cancel()
        await asyncio.wait([task])
        may_answer.set()

    asyncio.run(main())
    eventually(lambda: isinstance(events[-1], CallCompleted))
    assert events[-1].result.status == "cancelled" and not (workspace / "a").exists()


def test_a_call_deferred_on_one_loop_is_resumed_after_it_has_gone(open_session, outside):
    recorder = Recorder("defer", "accept")

    async def approve(request):
        return recorder(request)

    session = open_session(approval="untrusted", approver=approve)
    pending = asyncio.run(session.awaited().shell("touch $OUT/a"))
    assert session.awaited().blocking().resume(pending.request.approval_id, "accept").exit_code == 0
    assert (outside / "a").exists()
