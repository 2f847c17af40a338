"""The outer path of a call: find the tool, PreToolUse hooks, the orchestrator, PostToolUse hooks."""

from collections.abc import Mapping
from typing import Any

from turngate.errors import InputError, TurngateError, choose_from
from turngate.gate.call import Call
from turngate.gate.events import CallCompleted, CallStarted
from turngate.gate.orchestrator import finish, orchestrate
from turngate.gate.records import Advice
from turngate.gate.tool import Steps, Tool


def dispatch(call: Call) -> Steps[None]:
    result = call.result
    if call.listeners:
        call.emit(CallStarted(call.call_id, result.turn_id, result.tool, result.input))
    try:
        yield from _run_tool(call)
    except TurngateError as error:
        # Closing the session takes the sandbox from under a call that is just starting.
        finish(call, "cancelled" if call.cancelled else "failed", str(error))
    except BaseException as error:
        # Listeners, the audit trail among them, hear of the end of every call that they heard start.
        crashed = isinstance(error, Exception)
        finish(call, "failed" if crashed else "cancelled", repr(error) if crashed else "the call was interrupted")
        call.emit(CallCompleted(call.call_id, result))
        raise
    if call.cancel_reason and result.status == "cancelled":
        result.reason = call.cancel_reason
    result.notes += call.attempt_notes
    if result.status == "denied" or (result.denials and result.status in ("completed", "timed_out")):
        from turngate.gate.model_text import how_to_ask

        result.notes.append(Advice(how_to_ask(call)))
    if call.hook_call and result.attempts:
        _after_tool(call)
    if call.listeners:
        call.emit(CallCompleted(call.call_id, result))


def find_tool(call: Call) -> Tool:
    name, tools = call.result.tool, call.gate.tools
    if not isinstance(name, str) or name not in tools:
        raise InputError(choose_from("tool", name, list(tools)))
    if not isinstance(call.result.input, Mapping):
        raise InputError(f"the input must be an object, not {type(call.result.input).__name__}")
    # A caller may go on to use its argv or env for the next call, which must not rewrite this one's record.
    call.result.input = {
        key: value.copy() if isinstance(value, list | dict) else value for key, value in call.result.input.items()
    }
    return tools[name]


def _run_tool(call: Call) -> Steps[None]:
    if reason := call.gate.ended_turns.get(call.turn.turn_id):
        return finish(call, "cancelled", reason)
    tool = find_tool(call)
    question = None
    if call.gate.has_hooks:
        block, question = _before_tool(call, tool)
        if call.cancelled:
            return finish(call, "cancelled", "the call was cancelled")
        if block:
            return finish(call, "forbidden", block)
    call.action = tool.prepare(call.result.input, call)
    return (yield from orchestrate(call, question))


def _before_tool(call: Call, tool: Tool) -> tuple[str | None, str | None]:
    """Gives why the call is blocked, and why it must be asked about."""
    from turngate.gate.hooks.types import HookCall

    def hook_call(input: Mapping[str, Any]) -> HookCall:
        turn = call.turn
        name, payload = tool.hook_payload(input)
        return HookCall(call.gate.session_id, turn.turn_id, call.call_id, turn.cwd, turn.approval.name, name, payload)

    result = call.result
    call.hook_call = hook_call(result.input)
    verdict = call.gate.hooks_for(call).pre_tool_use(call.hook_call)
    result.notes += verdict.context
    if verdict.updated_input is not None and not verdict.block:
        result.input = dict(tool.rewritten(result.input, verdict.updated_input))
        call.hook_call = hook_call(result.input)
    return verdict.block, verdict.ask


def _after_tool(call: Call) -> None:
    assert call.hook_call is not None
    result = call.result
    verdict = call.gate.hooks_for(call).post_tool_use(call.hook_call, result.stdout + result.stderr)
    result.notes += verdict.context
    if verdict.replacement is not None:
        # The hook may be there to redact, so what it replaced must reach nobody by another field.
        result.replacement, result.stdout, result.stderr = verdict.replacement, verdict.replacement, ""
        result.data = {name: value for name, value in result.data.items() if isinstance(value, int)}
