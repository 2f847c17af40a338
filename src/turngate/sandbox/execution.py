"""One running command as the host sees it, whichever back end started it."""

# Or `inspect.signature` would evaluate the names that are imported only for types.
from __future__ import annotations

import os
import select
import sys
from _thread import RLock
from collections.abc import Callable, Sequence
from time import monotonic
from typing import TYPE_CHECKING

from turngate.errors import SandboxError
from turngate.policy.denials import Refusal
from turngate.sandbox.interface import Command, Output, Process, Report
from turngate.sandbox.pipes import Input, Pipes, Waker, set_terminal_size
from turngate.sandbox.streams import CHUNK, Capture

if sys.platform != "win32":  # Where nothing is ever run, but this is imported for its names.
    from _signal import SIGKILL, SIGXFSZ

if TYPE_CHECKING:
    from turngate.sandbox.network import AttemptNetwork
    from turngate.sandbox.proxy.questions import HeldConnection

OutputListener = Callable[[str, bytes], None]
_KILL_PATIENCE, _REPORT_PATIENCE = 5.0, 2.0
_FILE_SIZE_COMPLAINTS = (b"File too large", b"File size limit exceeded", b"EFBIG")
_STREAM_NAMES = ("stdout", "stderr")


class Execution:
    """One thread at a time calls `wait`, which moves the bytes. Every other method is safe from any thread."""

    def __init__(
        self,
        command: Command,
        spawn: Callable[[Sequence[int]], Process],
        open_network: Callable[[Process, Callable[[], None]], AttemptNetwork],
        on_output: OutputListener | None,
    ) -> None:
        self.command = command
        self.on_output = on_output
        self.on_close: Callable[[], None] | None = None
        self.exit_code: int | None = None
        self.finished = False
        self.ended_by: str | None = None
        """`timeout` or `cancel`."""
        self.leftovers = self.not_started = False
        self.limit: str | None = None
        self.appeared: Sequence[str] = ()
        self._lock = RLock()
        self._open_network = open_network
        self._network: AttemptNetwork | None = None
        self._refusals: list[tuple[str, str]] = []
        self._captures = self._new_captures()
        self._time_left = command.timeout
        self._force_at: float | None = None
        self._reports = 0
        self._terminal: int | None = None
        self._pipes = pipes = Pipes(command)
        try:
            self.process = spawn(pipes.theirs)
        except BaseException:
            pipes.close()
            raise
        pipes.close_theirs()
        self._poller = select.poll()
        self._handlers: dict[int, Callable[[int], object]] = {}
        self._waker = Waker()
        self._input: Input | None = None
        try:
            self._listen()
        except BaseException:
            self.close()
            raise

    def wait(self, seconds: float | None = None, *, until_finished: bool = False) -> HeldConnection | None:
        """Run until the command ends, `seconds` pass, or a connection needs an answer, which is returned.

        Only time spent in here counts towards the timeout, so an open question uses none of it.
        """
        started = monotonic()
        try:
            while not (self.finished or (self.exit_code is not None and not until_finished)):
                if self._network and (held := self._network.next_question()):
                    return held
                spent = monotonic() - started
                self._step(self._patience(spent, seconds))
                if seconds is not None and monotonic() - started >= seconds:
                    break
        except BaseException:
            self.close()
            raise
        finally:
            if self._time_left is not None:
                self._time_left = None if self.exit_code is not None else self._time_left - (monotonic() - started)
        return None

    def refresh(self) -> None:
        """From the waiting thread: fetch the refusals of a command that is still running."""
        seen, give_up_at = self._reports, monotonic() + _REPORT_PATIENCE
        try:
            if not self.finished:
                self.process.request_report()
            while self._reports == seen and not self.finished and (patience := give_up_at - monotonic()) > 0:
                self._step(patience)
        except BaseException:
            self.close()
            raise

    def take_output(self) -> Output:
        with self._lock:
            (stdout, stderr), self._captures = self._captures, self._new_captures()
            raw, self._refusals = self._refusals, []
        texts = (stdout.content(), stderr.content())
        refusals: list[Refusal] = []
        survey = self.process.survey
        if survey and self.command.explain and (raw or stdout.total or stderr.total):
            from turngate.sandbox.evidence import confirmed_refusals, missed_in_tmp

            if self.process.has_own_tmp:
                raw += missed_in_tmp(raw, texts, survey)
            refusals = confirmed_refusals(
                raw, texts, self.command.cwd, survey, saw_reads=self.process.sees_reads, failed=bool(self.exit_code)
            )
        if self._network:
            refusals += self._network.take_refusals()
        if self.command.limits.file_bytes and self.exit_code and not self.limit:
            too_large = self.exit_code == 128 + SIGXFSZ or any(sign in texts[1] for sign in _FILE_SIZE_COMPLAINTS)
            self.limit = "file_bytes" if too_large else None
        return Output(self.exit_code, *texts, bool(stdout.omitted or stderr.omitted), refusals)

    def write(self, data: bytes, *, close: bool = False) -> None:
        with self._lock:
            if self.finished or self._input is None or not self._input.accepts_more:
                raise BrokenPipeError("the command's input is closed")
            self._input.add(data, close=close)
            self._waker.wake()

    def resize(self, rows: int, columns: int) -> None:
        with self._lock:
            if self._terminal is not None and not self.finished:
                set_terminal_size(self._terminal, rows, columns)

    def send_signal(self, number: int) -> None:
        with self._lock:
            if not self.finished:
                self.process.send_signal(number)

    def terminate(self, why: str = "cancel") -> None:
        """End the whole process tree. `wait` returns once it is gone."""
        with self._lock:
            if not self.finished and self._force_at is None:
                self.ended_by = why
                self._force_at = monotonic() + _KILL_PATIENCE
                self.process.send_signal(SIGKILL)

    def close(self) -> None:
        """From the waiting thread, or when none waits: end whatever is left and give everything back."""
        with self._lock:
            if self.finished:
                return
            self.finished = True
            if self._network:
                self._network.close()
            self.process.release()
            self._pipes.close()
            self._waker.close()
            self._handlers.clear()  # They refer to this, and the cycle would keep the command's input in memory.
        if self.on_close:
            self.on_close()

    def _new_captures(self) -> tuple[Capture, Capture]:
        cap, keep_tail = self.command.output_cap, self.command.keep_tail
        return Capture(cap, keep_tail), Capture(cap, keep_tail)

    def _watch(self, descriptor: int, handler: Callable[[int], object]) -> None:
        self._handlers[descriptor] = handler
        self._poller.register(descriptor, select.POLLIN)

    def _listen(self) -> None:
        process, pipes = self.process, self._pipes
        sink = pipes.stdin
        if self.command.terminal:
            self._terminal = self._read_report(process.fileno()).terminal
            if self._terminal is not None:
                pipes.adopt_terminal(self._terminal)
                sink = pipes.stdin
        if self.finished:
            return
        for descriptor in pipes.outputs:
            self._watch(descriptor, self._read_output)
        for socket in (process.proxy_socket, process.lookup_socket):
            if socket is not None:
                self._watch(socket, self._start_network)
        self._watch(process.fileno(), self._read_report)  # Last, so that a step sees all else before the end.
        if sink is not None:
            self._input = Input(self.command, pipes, self._poller, self._handlers)
            self._watch(self._waker.open(), self._waker.clear)

    def _patience(self, spent: float, seconds: float | None) -> float | None:
        """How long the next step may block. Enforces the timeout on the way."""
        waits = [] if seconds is None else [seconds - spent]
        if self._force_at is None and self._time_left is not None and self.exit_code is None:
            if spent >= self._time_left:
                self.terminate("timeout")
            else:
                waits.append(self._time_left - spent)
        if self._force_at is not None:
            if monotonic() >= self._force_at:
                self.exit_code = 128 + SIGKILL
                self.close()
            waits.append(self._force_at - monotonic())
        return min(3600.0, max(0.0, min(waits))) if waits else None

    def _step(self, patience: float | None) -> None:
        if self._input and not self.finished:
            with self._lock:
                self._input.advance()
        for descriptor, _ in self._poller.poll(None if patience is None else patience * 1000):
            if not self.finished and (handler := self._handlers.get(descriptor)):
                handler(descriptor)

    def _read_output(self, descriptor: int) -> int:
        try:
            data = os.read(descriptor, CHUNK)
        except BlockingIOError:
            return 0
        except OSError:  # How a terminal says that its other side is closed.
            data = b""
        if not data:
            self._forget(descriptor)
            return 0
        stream = self._pipes.outputs[descriptor]
        with self._lock:
            self._captures[stream].add(data)
        if self.on_output:
            self.on_output(_STREAM_NAMES[stream], data)
        return len(data)

    def _read_report(self, _: int) -> Report:
        try:
            report = self.process.read_report()
        except SandboxError:
            if self._force_at is None:
                raise
            report = Report(128 + SIGKILL, finished=True)
        self._reports += 1
        with self._lock:
            self._refusals += report.refusals
        self.leftovers |= report.leftovers
        self.not_started = report.not_started
        self.limit, self.appeared = self.limit or report.limit, report.appeared or self.appeared
        if report.exit_code is not None:
            self._drain()
            self.exit_code = report.exit_code
        if report.finished:
            self.close()
        return report

    def _drain(self) -> None:
        """Read what is in the pipes now. Their end may never come, as a writer can have been handed on."""
        for descriptor in self._pipes.outputs:
            if descriptor in self._handlers or not self._handlers:
                os.set_blocking(descriptor, False)
                budget = 32 * CHUNK
                while budget > 0 and (size := self._read_output(descriptor)):
                    budget -= size

    def _start_network(self, _: int) -> None:
        for socket in (self.process.proxy_socket, self.process.lookup_socket):
            if socket is not None:
                self._forget(socket)
        self._watch(self._waker.open(), self._waker.clear)
        self._network = self._open_network(self.process, self._waker.wake)

    def _forget(self, descriptor: int) -> None:
        if self._handlers.pop(descriptor, None):
            self._poller.unregister(descriptor)
