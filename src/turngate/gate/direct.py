"""A command that the host program itself wants run: one attempt, with no hooks and no questions."""

from turngate.errors import InputError, TurngateError
from turngate.gate.call import Call
from turngate.gate.events import AttemptStarted, CallCompleted, CallStarted
from turngate.gate.gate import Gate
from turngate.gate.orchestrator import finish
from turngate.gate.records import Attempt, Status
from turngate.policy.turn import Choices
from turngate.rules.judge import judge
from turngate.sandbox.execution import Execution, OutputListener
from turngate.sandbox.interface import Command

_ENDINGS: dict[str | None, Status] = {"timeout": "timed_out", "cancel": "cancelled"}


def start_direct(gate: Gate, command: Command, overrides: Choices, on_output: OutputListener | None) -> Execution:
    turn = gate.setting.turn_with(overrides)
    input = {"command": list(command.argv), "workdir": command.cwd, "env": dict(command.env)}
    call = Call(gate, "command/exec", input, gate.new_call_id(), None, None)
    call.emit(CallStarted(call.call_id, turn.turn_id, call.result.tool, input))

    def complete(status: Status, reason: str | None = None) -> None:
        finish(call, status, reason)
        call.emit(CallCompleted(call.call_id, call.result))

    if gate.rules:
        variables = {name: value or "" for name, value in command.env.items()}
        verdict = judge(command.argv, gate.rules, env=variables, want_read_only=False, is_trusted_program=bool)
        if verdict.decision == "forbidden":
            call.result.rule = verdict.source
            complete("forbidden", verdict.reason)
            raise InputError(verdict.reason)
    kind = turn.profile.mode if turn.confined else "none"
    record = Attempt(kind, turn.profile.name, list(turn.workspace_roots), None, gate.setting.standing_grant(turn))
    call.result.attempts.append(record)
    call.emit(AttemptStarted(call.call_id, record))
    try:
        execution = gate.setting.start_command(command, turn, on_output)
    except TurngateError as error:
        complete("failed", str(error))
        raise

    def ended() -> None:
        execution.on_close = None
        call.result.exit_code = record.exit_code = execution.exit_code
        complete(_ENDINGS.get(execution.ended_by, "failed" if execution.exit_code is None else "completed"))

    execution.on_close = ended
    if execution.finished:
        ended()
    return execution
