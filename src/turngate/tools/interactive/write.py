"""What `write_stdin` does."""

from _signal import SIGINT
from collections.abc import Hashable, Mapping, Sequence
from time import monotonic
from typing import TYPE_CHECKING, Any

from turngate.errors import InputError
from turngate.gate.attempt import SandboxAttempt
from turngate.gate.call import Call
from turngate.gate.events import OutputReceived
from turngate.gate.inputs import input_bytes, optional, whole_number
from turngate.gate.model_text import describe_denial
from turngate.gate.tool import Action, Outcome, Steps
from turngate.policy.decisions import Requirement, Skip
from turngate.policy.denials import fold
from turngate.policy.permissions import Permissions
from turngate.tools.interactive.input_policy import input_requirement, is_unsandboxed
from turngate.tools.interactive.inputs import SHORTEST_WAIT, output_bytes, terminal_size, wait_seconds
from turngate.tools.interactive.output import clipped, in_whole_characters, still_running

if TYPE_CHECKING:
    from turngate.sandbox.interface import Output
    from turngate.sandbox.proxy.questions import HeldConnection

_CANCEL_CHECK_SECONDS = 0.05
_LONGEST_LINE_JUDGED = 1 << 16
_CTRL_C, _CTRL_D = "\x03", b"\x04"
_USE_A_TERMINAL = "a command that is started with `tty` always takes input"


class WriteAction(Action):
    escalate_on_failure = False
    ask_every_time = True

    def __init__(self, input: Mapping[str, Any], call: Call) -> None:
        if (job_id := whole_number(input, "session_id")) is None:
            raise InputError("`session_id` is required")
        self._call = call
        self._job = job = call.gate.jobs.find(job_id)
        self._chars = optional(input, "chars", str) or ""
        self._close = bool(optional(input, "close_stdin", bool))
        self._terminate = bool(optional(input, "terminate", bool))
        if self._terminate and self._chars:
            raise InputError("`chars` and `terminate` cannot be given together: the command would not get to read them")
        command = job.execution.command
        self._size = terminal_size(input, has_terminal=bool(command.terminal))
        acts = self._chars or self._size
        # A pipe would pass it on as a byte, and what it is sent for is to stop a server.
        self._interrupt = self._chars == _CTRL_C and not command.terminal
        if self._interrupt:
            self._chars = ""
        elif self._chars and not (command.terminal or command.keep_stdin_open or job.execution.finished):
            raise InputError(f"the command's input is closed; {_USE_A_TERMINAL}")
        self._seconds = wait_seconds(input, default=SHORTEST_WAIT if acts and not self._close else 5, longest=300)
        self._most_bytes = output_bytes(input)
        self._data = input_bytes("`chars`", self._chars)
        self._started_as = job.origin.command if job.origin else list(command.argv)
        self.command = self._chars or self._started_as
        self.cwd = command.cwd
        self.unsandboxed = bool(self._chars) and is_unsandboxed(job, call.turn)

    def requirement(self) -> Requirement:
        return input_requirement(self._job, self._chars, self._call) if self._chars else Skip()

    def approval_keys(self) -> Sequence[Hashable]:
        # The same input means something else each time, so no answer may stand in for the next.
        return [object()]

    def run(self, attempt: SandboxAttempt) -> Steps[Outcome]:
        job = self._job
        self._record_its_own_sandbox(attempt)
        self._show_hooks_the_command()
        fault = self._send()
        if fault and not job.execution.finished:
            raise InputError(fault)
        yield from self._wait()
        if self._call.cancelled and not job.ended:
            # Only the wait is cancelled. The output stays for the next poll.
            return still_running(Outcome(None, status="cancelled", reason="the call was cancelled"), job)
        outcome = self._collect(attempt)
        notes = ["It had already ended, so it got no input."] if fault else []
        return outcome._replace(notes=(*outcome.notes, *notes))

    def _record_its_own_sandbox(self, attempt: SandboxAttempt) -> None:
        """Nothing runs in the sandbox that this turn picked, so the record must not name that one."""
        record = self._call.result.attempts[-1]
        attempt.survey = self._job.execution.process.survey
        if origin := self._job.origin:
            attempt.permissions = record.additional_permissions = origin.permissions
            record.type, record.permission_profile = origin.attempt.type, origin.attempt.permission_profile
            record.workspace_roots = origin.attempt.workspace_roots
        elif attempt.survey is None:
            record.type = "none"

    def _show_hooks_the_command(self) -> None:
        """To a PostToolUse hook this is more output of the command that was started."""
        call, job = self._call, self._job
        if call.hook_call:
            import shlex

            script = self._started_as if isinstance(self._started_as, str) else shlex.join(self._started_as)
            call.hook_call = call.hook_call._replace(
                tool_name="Bash",
                tool_input={"command": script, "session_id": job.id, "chars": self._chars},
                call_id=job.origin.call_id if job.origin else call.call_id,
            )

    def _send(self) -> str | None:
        """Gives why the input could not be sent."""
        job = self._job
        if self._size:
            job.execution.resize(*self._size)
        if self._interrupt:
            job.execution.send_signal(SIGINT)
        if self._terminate:
            job.execution.terminate()
            job.join()
        elif self._data or self._close:
            _, line_break, unfinished = (job.unfinished_line + self._chars).replace("\r", "\n").rpartition("\n")
            # In the middle of a line, a terminal's first Ctrl-D only hands that line over.
            flush = _CTRL_D if self._close and unfinished and job.execution.command.terminal else b""
            try:
                job.execution.write(self._data + flush, close=self._close)
            except BrokenPipeError as error:
                return f"{error}; {_USE_A_TERMINAL}" if self._data else None
            job.unfinished_line = unfinished[-_LONGEST_LINE_JUDGED:]
            if line_break:
                job.prompt = b""
        return None

    def _wait(self) -> Steps[None]:
        job, left = self._job, self._seconds
        while left > 0 and not (job.has_exit_to_tell or self._call.cancelled):
            started = monotonic()
            held = job.wait(min(left, _CANCEL_CHECK_SECONDS))
            left -= monotonic() - started
            if held:
                yield from self._answer(held)

    def _answer(self, held: HeldConnection) -> Steps[None]:
        """Under the policy of the turn that polls, not of the one that started it."""
        call = self._call
        if call.standing_grant().covers(Permissions(connect=list(held.grant))):
            held.answer(True)
        elif call.turn.approval.may_ask("sandbox_approval"):
            from turngate.gate.questions import ask_about_connection

            self.command = self._started_as
            yield from ask_about_connection(call, held, self._job.execution)
        else:
            held.answer(False)

    def _collect(self, attempt: SandboxAttempt) -> Outcome:
        job, execution = self._job, self._job.execution
        if execution.ended_by:
            job.join()
        job.refresh()
        ended, exited = job.ended, job.has_exit_to_tell
        output = execution.take_output()
        output = in_whole_characters(output if exited else output._replace(exit_code=None), job)
        job.exit_was_told |= exited
        job.note_output(output.stdout + output.stderr)
        self._announce(output)
        outcome = attempt.outcome(execution, clipped(output, self._most_bytes))
        if not ended:
            return still_running(outcome, job)
        self._call.gate.jobs.forget(job.id)
        if job.fault:
            return outcome._replace(status="failed", reason=job.fault)
        if not self._terminate or not execution.ended_by:
            return outcome._replace(reason="the command was ended") if execution.ended_by == "cancel" else outcome
        # It died of this call, and not of what it was refused.
        blocked = [f"Before that, the sandbox blocked: {describe_denial(denial)}" for denial in fold(outcome.refusals)]
        return outcome._replace(status="completed", reason=None, refusals=(), notes=("It was ended.", *blocked))

    def _announce(self, output: Output) -> None:
        call = self._call
        for stream, data in (("stdout", output.stdout), ("stderr", output.stderr)):
            if data and not call.gate.may_redact:
                call.emit(OutputReceived(call.call_id, stream, data))
