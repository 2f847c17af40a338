"""What `exec_command` does."""

import re
from collections.abc import Hashable, Mapping
from typing import Any

from turngate.errors import InputError
from turngate.gate.attempt import SandboxAttempt
from turngate.gate.call import Call
from turngate.gate.inputs import optional
from turngate.gate.job import Origin
from turngate.gate.tool import Outcome, Steps
from turngate.sandbox.interface import Command, Terminal
from turngate.tools.command import CommandAction
from turngate.tools.interactive.inputs import output_bytes, terminal_size, wait_seconds
from turngate.tools.interactive.output import clipped, in_whole_characters, still_running
from turngate.tools.patch.tool import with_patch_advice

# Given a pipe as their input, these search the pipe instead of the folder, and so would wait for ever.
_SEARCHES_A_PIPE = re.compile(r"(?<![\w.-])(?:rg|ag|ack)\s")
# What a model reads is the bytes and not a screen, so programs should not draw one.
_PLAIN_TERMINAL = {"TERM": "dumb", "NO_COLOR": "1"}


class StartAction(CommandAction):
    def __init__(self, command: str | list[str], input: Mapping[str, Any], call: Call) -> None:
        super().__init__(command, input, call)
        tty = bool(optional(input, "tty", bool))
        size = terminal_size(input, has_terminal=tty)
        self._terminal = (Terminal(*size) if size else Terminal()) if tty else None
        self._takes_input = tty or not _SEARCHES_A_PIPE.search(input["cmd"])
        self._seconds = wait_seconds(input, default=10, longest=30)
        self._most_bytes = output_bytes(input)
        call.gate.jobs.check_room()

    def variant(self) -> Hashable:
        return bool(self._terminal)

    def run(self, attempt: SandboxAttempt) -> Steps[Outcome]:
        return with_patch_advice(self.command, (yield from self._start(attempt)))

    def _start(self, attempt: SandboxAttempt) -> Steps[Outcome]:
        jobs = self.call.gate.jobs
        execution = attempt.start(self._request(attempt))
        yield from attempt.waiting(execution, self._seconds)
        try:
            while execution.ended_by and not execution.finished:
                execution.wait(until_finished=True)
            if not execution.finished:
                execution.refresh()
            output = execution.take_output()
        except BaseException:
            execution.close()
            raise
        if output.exit_code and output.refusals:  # It may be run again, and nothing of this attempt must linger then.
            execution.close()
        if execution.finished:
            return attempt.outcome(execution, clipped(output, self._most_bytes))
        try:
            job = jobs.find(jobs.keep(execution, self._origin(attempt)))
        except InputError as no_room:  # Another call took the last place while this one ran.
            outcome = attempt.outcome(execution, clipped(output, self._most_bytes))
            return outcome._replace(status="failed", reason=f"it was started and then ended: {no_room}")
        job.note_output(output.stdout + output.stderr)
        output = clipped(in_whole_characters(output, job), self._most_bytes)
        return still_running(attempt.outcome(execution, output), job)

    def _request(self, attempt: SandboxAttempt) -> Command:
        return attempt.env_for(
            self.command,
            cwd=self.cwd,
            env={**_PLAIN_TERMINAL, **self.env} if self._terminal else self.env,
            timeout=None,
            terminal=self._terminal,
            keep_stdin_open=self._takes_input,
            keep_background=self.call.gate.keep_background,
        )

    def _origin(self, attempt: SandboxAttempt) -> Origin:
        call = self.call
        base = call.gate.confinement(call.turn, call.standing_grant())
        escalated = base is not None and (attempt.confinement is None or self.unsandboxed)
        return Origin(call.call_id, self.command, call.result.attempts[-1], attempt.permissions, base, escalated)
