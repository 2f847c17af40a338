"""Commands that outlive their call."""

from itertools import count
from typing import NamedTuple

from turngate.errors import SandboxError, TurngateError
from turngate.sandbox.execution import Execution


class JobInfo(NamedTuple):
    id: int
    command: list[str]
    cwd: str


class Jobs:
    def __init__(self) -> None:
        self._ids = count(1)
        self._running: dict[int, tuple[Execution, object]] = {}

    def keep(self, execution: Execution) -> int:
        from threading import Thread

        job_id = next(self._ids)
        execution.on_output = None
        thread = Thread(target=self._pump, args=(job_id, execution), daemon=True)
        self._running[job_id] = (execution, thread)
        thread.start()
        return job_id

    def list(self) -> list[JobInfo]:
        return [JobInfo(id, [*job.command.argv], job.command.cwd) for id, (job, _) in self._running.copy().items()]

    def end(self, job_id: int) -> None:
        if (job := self._running.get(job_id)) is None:
            raise TurngateError(f"no job {job_id!r} is running")
        job[0].terminate()
        job[1].join()  # type: ignore[attr-defined]

    def close(self) -> None:
        for execution, _ in self._running.copy().values():
            execution.terminate()

    def _pump(self, job_id: int, execution: Execution) -> None:
        try:
            while held := execution.wait(until_finished=True):
                held.answer(False)
        except SandboxError:
            pass
        finally:
            del self._running[job_id]
