"""The line to a running worker. A session keeps its last worker, as starting one costs more than a small patch."""

import marshal
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from importlib.machinery import SourceFileLoader
from time import monotonic
from typing import Any

from turngate.errors import SandboxError
from turngate.gate.attempt import DEFAULT_TIMEOUT, SandboxAttempt
from turngate.gate.gate import Gate
from turngate.policy.denials import Refusal
from turngate.policy.limits import describe_hit
from turngate.text import printable
from turngate.tools.files import worker
from turngate.tools.files.interruption import wait_for_changes_of_closed_sessions
from turngate.tools.files.worker.main import HEADER, framed

_FOLDER = os.path.dirname(worker.__file__)
_MODULES = ("looking", "writing", "transaction")  # Each after those that it imports.
_ONE_STEP = 5e-5  # Seconds. So short that `Execution.wait` returns with the first output.

_idle: dict[Gate, Link] = {}


class Link:
    def __init__(self, attempt: SandboxAttempt) -> None:
        command = attempt.env_for(["turngate"], cwd="/", python_file=f"{_FOLDER}/main.py", timeout=None)
        command = command._replace(keep_stdin_open=True, output_cap=4096, keep_tail=False)
        self._execution = attempt.start(command, announce_output=False)
        # A cancel must not kill it between two renames, and it answers soon by itself.
        attempt.call.execution = None
        self._execution.on_output = self._receive
        self._confinement, self._owner = attempt.confinement, os.getpid()
        self._received = bytearray()
        self.survey = attempt.survey
        self.send(*_worker_modules())

    def send(self, *request: Any) -> None:
        with suppress(BrokenPipeError):  # `receive` says why.
            self._execution.write(framed(request))

    def receive(self) -> Any:
        execution, received = self._execution, self._received
        started = monotonic()
        while len(received) < (end := HEADER + int.from_bytes(received[:HEADER])):
            if execution.finished or (waited := monotonic() - started) > DEFAULT_TIMEOUT:
                raise SandboxError(f"the work on the files was cut short ({self._why_it_ended()})")
            execution.wait(_ONE_STEP + waited / 50)  # A long silence is looked into less often.
        message = marshal.loads(memoryview(received)[HEADER:end])
        del received[:end]
        return message

    def finish(self) -> Sequence[Refusal]:
        """End the worker, and give what the sandbox refused it."""
        try:
            with suppress(BrokenPipeError, SandboxError):
                self._execution.write(b"", close=True)
                self._execution.wait(1)
        finally:
            self._execution.close()
        return self._execution.take_output().refusals

    def abandon(self) -> None:
        self._execution.close()

    def serves(self, attempt: SandboxAttempt) -> bool:
        """Whether it is alive, in the very sandbox that a new one would get."""
        if attempt.confinement != self._confinement or (self.survey and self.survey.is_stale()):
            return False
        with suppress(SandboxError):
            self._execution.wait(0)
        return not self._execution.finished

    def is_ours(self) -> bool:
        """A fork of the host leaves its parent's workers alone."""
        return self._owner == os.getpid()

    def _why_it_ended(self) -> str:
        execution = self._execution
        if execution.limit:
            return describe_hit(execution.limit, execution.command.limits)
        return printable(execution.take_output().stderr.decode(errors="replace").strip()) or "it was ended"

    def _receive(self, stream: str, data: bytes) -> None:
        if stream == "stdout":
            self._received += data


@contextmanager
def worker_in(attempt: SandboxAttempt) -> Iterator[Link]:
    gate = attempt.call.gate
    link = _idle.pop(gate, None)
    if link and link.is_ours() and not link.serves(attempt):
        link.finish()
    elif link and link.is_ours():
        attempt.survey = link.survey
        return (yield from _lend(link, attempt))
    yield from _lend(Link(attempt), attempt)


def end_workers_of_closed_sessions() -> None:
    wait_for_changes_of_closed_sessions()
    for gate in list(_idle):
        if gate.closed and (link := _idle.pop(gate, None)) and link.is_ours():
            link.finish()


@cache
def _worker_modules() -> list[tuple[str, object]]:
    names = {f"{worker.__name__}.{module}": f"{_FOLDER}/{module}.py" for module in _MODULES}
    return [(name, SourceFileLoader(name, path).get_code(name)) for name, path in names.items()]


def _lend(link: Link, attempt: SandboxAttempt) -> Iterator[Link]:
    try:
        yield link
    except BaseException:
        link.abandon()
        raise
    call, gate = attempt.call, attempt.call.gate
    # One call's grant must not outlive it, and a cap on CPU time is for one call too.
    lasting = attempt.confinement == gate.confinement(call.turn, call.standing_grant()) and not gate.limits.cpu_seconds
    if not lasting or _idle.setdefault(gate, link) is not link:
        link.finish()
    elif gate.closed:
        end_workers_of_closed_sessions()
