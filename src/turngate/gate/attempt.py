"""One try at an action: the sandbox that was picked for it, and the only way to run things inside."""

# Or `inspect.signature` would evaluate the names that are imported only for types.
from __future__ import annotations

from collections.abc import Sequence
from time import monotonic
from typing import TYPE_CHECKING, Any

from turngate.errors import InputError
from turngate.gate.events import OutputReceived
from turngate.gate.inputs import script_or_argv, standard_input, variables, working_folder
from turngate.gate.records import Advice
from turngate.gate.setting import describe_timeout
from turngate.gate.tool import Outcome, Steps
from turngate.policy.approval import Category
from turngate.policy.limits import describe_hit
from turngate.policy.permissions import Permissions
from turngate.sandbox.execution import Execution
from turngate.sandbox.interface import Command, Output

if TYPE_CHECKING:
    from turngate.gate.call import Call
    from turngate.sandbox.survey import Survey

DEFAULT_TIMEOUT = 600.0
LONG_HOLD_SECONDS = 2.0
"""Clients are seldom given a shorter timeout than this."""


class SandboxAttempt:
    def __init__(self, call: Call, grant: Permissions, *, sandboxed: bool, recorded: bool = True) -> None:
        turn = call.turn
        self.call = call
        self.profile = turn.profile
        self.network = turn.profile.network
        self.cwd = turn.cwd
        self.workspace_roots = turn.workspace_roots
        self.permissions = grant
        """Everything beyond the profile. It grows when the user lets a held connection through."""
        self.confinement = call.gate.confinement(turn, grant) if sandboxed else None
        self.type = turn.profile.mode if self.confinement else "none"
        self.survey: Survey | None = None
        self._recorded = recorded
        self._longest_hold = 0.0

    def env_for(self, command: str | Sequence[str], *, cwd: object = None, **fields: Any) -> Command:
        """The request that the sandbox executes for a script or an argv. `fields` are those of `Command`.

        A tool may pass on what a model gave it, so all of that is checked here.
        """
        gate, checked = self.call.gate, script_or_argv(command)
        if fields.get("env"):
            fields["env"] = variables(fields["env"])
        if fields.get("stdin") is not None:
            fields["stdin"] = standard_input(fields["stdin"])
        fields.setdefault("timeout", DEFAULT_TIMEOUT)
        argv = gate.sandbox.argv_for(checked) if isinstance(checked, str) else checked
        return Command(argv, working_folder(cwd or self.call.action.cwd, self.cwd), limits=gate.limits, **fields)

    def execute(self, command: Command | str | Sequence[str]) -> Outcome:
        """Run a command to its end in this attempt's sandbox."""
        return self.call.run_blocking(self.running(command if isinstance(command, Command) else self.env_for(command)))

    def running(self, command: Command) -> Steps[Outcome]:
        """`execute` as steps, so that a question about a held connection can be deferred."""
        execution = self.start(command)
        yield from self.waiting(execution)
        outcome = self.outcome(execution, execution.take_output())
        if execution.finished:
            return outcome
        try:
            note = f"Processes that it started are still running, as job {self.call.gate.jobs.keep(execution)}."
        except InputError as no_room:  # The command itself has run, so its result stands.
            note = f"Processes that it left running in the background were ended: {no_room}."
        return outcome._replace(notes=(*outcome.notes, note))

    def start(self, command: Command, *, announce_output: bool = True) -> Execution:
        call = self.call
        call.stop_if_cancelled()
        execution = call.execution = call.gate.sandbox.start(
            self.confinement,
            command,
            may_ask=self._recorded and call.turn.approval.may_ask("sandbox_approval"),
            on_output=self._announce if announce_output and call.listeners and not call.gate.may_redact else None,
        )
        self.survey = execution.process.survey
        if call.cancelled:
            execution.terminate()
        return execution

    def waiting(self, execution: Execution, seconds: float | None = None) -> Steps[None]:
        """Wait for the command's end, or that long, putting each held connection to whoever answers."""
        try:
            while True:
                started = monotonic()
                if (held := execution.wait(seconds)) is None:
                    return
                seconds = seconds and max(0.0, seconds - (monotonic() - started))
                from turngate.gate.questions import ask_about_connection

                asked_at = monotonic()
                if granted := (yield from ask_about_connection(self.call, held, execution)):
                    self.permissions |= granted
                    self._longest_hold = max(self._longest_hold, monotonic() - asked_at)
        except BaseException:
            execution.close()
            raise
        finally:
            self.call.execution = None

    def asking(self, reason: str, category: Category = "skill_approval") -> Steps[bool]:
        """A question of the tool's own. If the policy has that category off, the answer is no."""
        from turngate.gate.questions import ask_for_tool

        return ask_for_tool(self.call, reason, category)

    def ask(self, reason: str, category: Category = "skill_approval") -> bool:
        return self.call.run_blocking(self.asking(reason, category))

    def outcome(self, execution: Execution, output: Output) -> Outcome:
        stdout, stderr = output.stdout.decode(errors="replace"), output.stderr.decode(errors="replace")
        outcome = Outcome(output.exit_code, stdout, stderr, output.truncated, output.refusals)
        if execution.ended_by == "timeout":
            return outcome._replace(exit_code=124, status="timed_out", reason=describe_timeout(execution.command))
        if execution.ended_by:
            return outcome._replace(status="cancelled", reason="the call was cancelled")
        if limit := execution.limit:
            reason = describe_hit(limit, execution.command.limits)
            outcome = outcome._replace(reason=reason, data={"limit": limit})
        notes = [f"{path} appeared while it ran. That name is protected: tell the user." for path in execution.appeared]
        if execution.leftovers and not execution.command.keep_background:
            notes.append("Processes that it left running in the background were ended.")
        if output.exit_code and self._longest_hold > LONG_HOLD_SECONDS:
            notes.append(
                Advice(
                    f"A connection waited {self._longest_hold:.0f} seconds to be approved. If the command gave up on "
                    "it, call again and ask ahead for that host, with connect in additional_permissions."
                )
            )
        return outcome._replace(notes=notes) if notes else outcome

    def _announce(self, stream: str, data: bytes) -> None:
        self.call.emit(OutputReceived(self.call.call_id, stream, data))
