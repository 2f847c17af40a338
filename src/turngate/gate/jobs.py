"""A session's commands that have outlived their call."""

from _thread import allocate_lock
from itertools import count
from typing import TYPE_CHECKING, NamedTuple

from turngate.errors import InputError, TurngateError

if TYPE_CHECKING:
    from turngate.gate.job import Job, Origin
    from turngate.sandbox.execution import Execution

MOST_RUNNING = 64
MOST_ENDED = 16
"""Jobs that ended unseen keep their last output for a poll. Past this many, the oldest is forgotten."""


class JobInfo(NamedTuple):
    id: int
    """The `session_id` that `write_stdin` takes."""
    command: list[str]
    cwd: str


class Jobs:
    def __init__(self) -> None:
        self._ids = count(1)
        self._jobs: dict[int, Job] = {}
        self._lock = allocate_lock()
        self._closed = False

    def check_room(self) -> None:
        if len(self._jobs) >= MOST_RUNNING and len(self._running()) >= MOST_RUNNING:
            raise InputError(f"{MOST_RUNNING} commands are still running, which is the most; end one of them first")

    def keep(self, execution: Execution, origin: Origin | None = None) -> int:
        """Take over a running command from the thread that waited for it. If that cannot be done, it is ended."""
        from turngate.gate.job import Job

        with self._lock:
            try:
                if self._closed:
                    raise TurngateError("the session is closed")
                self.check_room()
                job = Job(next(self._ids), execution, origin)
            except BaseException:
                execution.close()
                raise
            for ended in [other for other in self._jobs.values() if other.ended][:-MOST_ENDED]:
                del self._jobs[ended.id]
            self._jobs[job.id] = job
        return job.id

    def find(self, job_id: int) -> Job:
        if (job := self._jobs.get(job_id)) is None:
            running = ", ".join(str(other.id) for other in self._running()) or "none"
            raise InputError(f"no command has the session ID {job_id}; still running: {running}")
        return job

    def awaits_a_command(self, job_id: object) -> bool:
        job = self._jobs.get(job_id) if isinstance(job_id, int) else None
        return job is not None and job.awaits_a_command

    def forget(self, job_id: int) -> None:
        with self._lock:
            self._jobs.pop(job_id, None)

    def end(self, job_id: int) -> None:
        """A job that has just ended by itself is no mistake of the caller's."""
        if (job := self._jobs.get(job_id)) is None:
            raise TurngateError(f"no job {job_id!r} is running")
        job.execution.terminate()
        job.join()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            jobs, self._jobs = self._jobs.values(), {}
        for job in jobs:
            job.execution.terminate()
        for job in jobs:
            job.join()

    def _running(self) -> list[Job]:
        return [job for job in self._jobs.copy().values() if not job.ended]

    def list(self) -> list[JobInfo]:
        return [JobInfo(job.id, [*job.execution.command.argv], job.execution.command.cwd) for job in self._running()]
