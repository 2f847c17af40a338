import asyncio
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from examples.local_cluster import local_cluster
from tests.adapters.support import require
from tests.support import Recorder, eventually, processes_with

require("ray")

import ray

from turngate import ConfigError, TurngateError
from turngate.adapters.ray import ActorLostError, AsyncRaySession, RaySession


@pytest.fixture(scope="module", autouse=True)
def cluster(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
        with local_cluster():
            yield


def kill(session):
    """As a crash would, so that Ray has the chance to restart it."""
    os.kill(ray.get(session.actor.__ray_call__.remote(lambda _: os.getpid())), signal.SIGKILL)


def test_questions_and_records_come_to_the_driver(workspace, two_question_job):
    job, approver = two_question_job, Recorder()
    with RaySession(workspace, approver=approver) as session:
        result = session.shell(job.command)
        patched = session.apply_patch("*** Begin Patch\n*** Add File: a\n+x\n*** End Patch")
        assert session.start_turn(sandbox="read-only", approval="never").approval.name == "never"
        denied = session.shell(["touch", "b"])
        assert "shell" in [spec["name"] for spec in session.tool_specs()]
    assert [request.additional_permissions.write for request in approver.requests] == [
        [str(t.parent)] for t in job.targets
    ]
    assert (job.attempts, job.done, (workspace / "a").read_text()) == (3, True, "x\n")
    assert session.records == [result, patched, denied]
    assert [record.status for record in session.records] == ["completed", "completed", "denied"]
    with pytest.raises(TurngateError, match="closed"):
        session.shell("true")


def test_answers_mean_what_they_mean_locally(workspace, job):
    async def accept(request):
        return "accept"

    with RaySession(workspace) as session:
        assert session.shell(job.command).approvals[0].by == "nobody"
        assert "ZeroDivisionError" in session.shell(job.command, approver=lambda _: 1 / 0).approvals[0].reason
        assert session.shell(job.command, approver=Recorder(None)).status == "denied"
        pending = session.shell(job.command, approver=Recorder("defer"))
        assert (pending.status, job.attempts, job.done, len(session.records)) == ("pending", 4, False, 3)
        assert session.resume(pending.request.approval_id, "accept").status == "completed"
        with pytest.raises(TurngateError, match="only once"):
            session.resume(pending.request.approval_id, "accept")
        assert session.shell(job.command, approver=accept).status == "completed"
    assert job.attempts == 7


def test_an_actor_lost_in_a_command_is_an_error_and_takes_the_command_along(workspace, base):
    marker = f"{base.name}-sleeper"
    with RaySession(workspace) as session, ThreadPoolExecutor() as pool:
        running = pool.submit(session.shell, f"echo ran >> count; exec -a {marker} sleep 60")
        eventually(lambda: (workspace / "count").exists() and (workspace / "count").read_text())
        kill(session)
        with pytest.raises(ActorLostError):
            running.result()
        with pytest.raises(ActorLostError):
            session.shell("echo ran >> count")
        eventually(lambda: not processes_with(marker))
    assert (workspace / "count").read_text() == "ran\n"


def test_an_actor_lost_during_a_question_is_an_error(workspace, job):
    with RaySession(workspace) as session, pytest.raises(ActorLostError):
        session.shell(job.command, approver=lambda _: kill(session) or "accept")
    assert (job.attempts, job.done) == (1, False)


def test_the_callers_mistakes_are_named(workspace):
    for name in ("max_restarts", "max_task_retries"):
        with pytest.raises(ConfigError, match=name):
            RaySession(workspace, actor_options={name: -1})
    with pytest.raises(ConfigError, match="absolute"):
        RaySession("app")
    with RaySession(workspace, sandbox="nonsense") as session, pytest.raises(ConfigError, match="nonsense"):
        session.shell("true")


@pytest.mark.anyio
async def test_sessions_run_apart_and_can_be_cancelled(workspace, base):
    records, marker = [], f"{base.name}-sleeper"
    async with (
        AsyncRaySession(workspace, on_record=records.append) as first,
        AsyncRaySession(workspace, on_record=records.append) as second,
    ):
        await asyncio.gather(first.shell("echo 1 > /tmp/f"), second.shell("echo 2 > /tmp/f"))
        assert [(await session.shell("cat /tmp/f")).stdout for session in (first, second)] == ["1\n", "2\n"]
        assert len(records) == 4
        running = asyncio.create_task(first.shell(f"exec -a {marker} sleep 60"))
        await asyncio.to_thread(eventually, lambda: processes_with(marker))
        running.cancel()
        await asyncio.to_thread(eventually, lambda: not processes_with(marker))
        assert (await first.shell("true")).exit_code == 0
