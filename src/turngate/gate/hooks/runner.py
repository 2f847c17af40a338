"""Runs the hooks of an event one after another, and adds up their answers. A refusal or a fault ends the round."""

import json
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple

from turngate.config.settings import HOOK_EVENTS, HookCommand
from turngate.errors import ConfigError, choose_from
from turngate.gate.hooks.answers import Answer, HookFault, read_process
from turngate.gate.hooks.callables import HookCallable
from turngate.gate.hooks.matchers import Selector, inputs_for, selector, selects
from turngate.gate.hooks.types import HookCall, HookRun, PermissionVerdict, PostVerdict, PreVerdict
from turngate.gate.time_limit import GivenUp, TimeLimit
from turngate.text import printable

# What ran before a cancel should still be redacted and logged.
SECONDS_AFTER_A_CANCEL = {"PostToolUse": 3.0}


class _Hook(NamedTuple):
    event: str
    name: str
    selects: Selector
    seconds: float
    run: Callable[[str, str, TimeLimit], Answer]
    """Takes the payload as JSON, and the turn's folder."""


class Hooks:
    def __init__(
        self,
        commands: Sequence[HookCommand],
        callables: Mapping[str, Sequence[Callable[[dict[str, Any]], object]]],
        on_run: Callable[[HookRun], None],
        resolve: Callable[[object], object],
        cancelled: Callable[[], bool] = bool,
    ) -> None:
        self._on_run = on_run
        self._cancelled = cancelled
        self._hooks = [
            _Hook(
                _known(hook.event),
                _shorten(hook.command),
                selector(hook.matcher),
                hook.timeout,
                partial(_run_command, hook),
            )
            for hook in commands
        ]
        for event, functions in callables.items():
            _known(event)
            listed: Sequence[Any] = functions if isinstance(functions, list | tuple) else [functions]
            for function in listed:
                own = HookCallable(event, function, resolve)
                self._hooks.append(_Hook(event, own.name, selector(""), own.seconds, own.run))

    def pre_tool_use(self, call: HookCall) -> PreVerdict:
        """Every hook judges the input that would run: those before the last rewrite are asked again, about its result.

        In that second round a hook can block or ask, but not rewrite, so two rewriters cannot go on for ever.
        """
        hooks = self._matching("PreToolUse", call)
        current = call
        answers: list[Answer] = []
        again: list[_Hook] = []
        for index, hook in enumerate(hooks):
            for answer in self._ask_before(hook, current):
                answers.append(answer)
                if answer.decision == "block":
                    return PreVerdict(block=answer.reason)
                if (rewritten := {**current.tool_input, **(answer.updated_input or {})}) != current.tool_input:
                    current, again = call._replace(tool_input=rewritten), hooks[:index]
        for answer in (answer for hook in again for answer in self._ask_before(hook, current)):
            answers.append(answer)
            if answer.decision == "block":
                return PreVerdict(block=answer.reason)
        reasons = dict.fromkeys(str(answer.reason) for answer in answers if answer.decision == "ask")
        updated = current.tool_input if current.tool_input != call.tool_input else None
        return PreVerdict(None, updated, "; ".join(reasons) or None, _context(answers))

    def permission_request(self, call: HookCall, request: Mapping[str, Any]) -> PermissionVerdict:
        verdict = PermissionVerdict()
        described = {"description": request["reason"]} if request.get("reason") else {}
        for hook in self._matching("PermissionRequest", call):
            allows_all = True
            for shown in inputs_for(hook.selects, call):
                answer = self._ask(hook, call, {**request, "tool_input": {**described, **shown}})
                if answer.decision == "block":
                    return PermissionVerdict("deny", answer.reason)
                allows_all = allows_all and answer.decision == "allow"
            if allows_all:
                verdict = PermissionVerdict("allow", answer.reason)
        return verdict

    def post_tool_use(self, call: HookCall, output: str) -> PostVerdict:
        """Each hook sees what the one before it left, so none can bring back what another redacted."""
        replacement = None
        answers: list[Answer] = []
        for hook in self._matching("PostToolUse", call):
            for shown in inputs_for(hook.selects, call, output):
                fields = {"tool_input": shown, "tool_response": output if replacement is None else replacement}
                answers.append(answer := self._ask(hook, call, fields))
                if answer.failed:
                    return PostVerdict(answer.reason)
                if answer.decision == "block":
                    replacement = answer.reason
                elif answer.updated_output is not None:
                    replacement = answer.updated_output
        return PostVerdict(replacement, _context(answers))

    def _matching(self, event: str, call: HookCall) -> list[_Hook]:
        return [hook for hook in self._hooks if hook.event == event and selects(hook.selects, call.tool_name)]

    def _ask_before(self, hook: _Hook, call: HookCall) -> Iterator[Answer]:
        return (self._ask(hook, call, {"tool_input": shown}) for shown in inputs_for(hook.selects, call))

    def _ask(self, hook: _Hook, call: HookCall, fields: Mapping[str, Any]) -> Answer:
        """A fault comes back as a block, and every block or ask has a reason."""
        started = time.monotonic()
        who = f"{hook.event} hook `{hook.name}`"
        status: Literal["completed", "blocked", "failed"]
        try:
            answer = self._run_in_time(hook, _payload(hook.event, call, fields), call.cwd)
            if answer.decision in ("block", "ask") and not answer.reason:
                verb = "asks for approval" if answer.decision == "ask" else "refused, and gave no reason"
                answer = answer._replace(reason=f"{who} {verb}")
            status = "blocked" if answer.decision == "block" else "completed"
            message = answer.reason if status == "blocked" else answer.notice
        except HookFault as fault:
            status, message = "failed", printable(f"{fault}: {fault.detail}" if fault.detail else str(fault))
            # What a broken redactor printed may be the very thing that it was there to hide.
            withheld = f"The call ran, but its output is withheld because {who} failed: it {fault}"
            reason = withheld if hook.event == "PostToolUse" else f"{who} failed: it {message}"
            answer = Answer("block", reason, failed=True)
        self._on_run(HookRun(hook.event, hook.name, status, message, time.monotonic() - started))
        return answer

    def _run_in_time(self, hook: _Hook, payload: str, cwd: str) -> Answer:
        limit = TimeLimit(hook.seconds, self._cancelled, SECONDS_AFTER_A_CANCEL.get(hook.event, 0))
        try:
            return hook.run(payload, cwd, limit)
        except GivenUp as why:
            raise HookFault(str(why)) from None


def _payload(event: str, call: HookCall, fields: Mapping[str, Any]) -> str:
    payload = {
        **fields,
        "session_id": call.session_id,
        "turn_id": call.turn_id,
        "transcript_path": None,
        "cwd": call.cwd,
        "hook_event_name": event,
        "model": "",
        "permission_mode": "bypassPermissions" if call.approval_policy == "never" else "default",
        "tool_name": call.tool_name,
        "tool_use_id": call.call_id,
    }
    try:
        return json.dumps(payload, ensure_ascii=False, default=_as_json)
    except (TypeError, ValueError, RecursionError) as error:
        raise HookFault("could not be given the call as JSON", str(error)) from None


def _as_json(value: object) -> object:
    return dict(value) if isinstance(value, Mapping) else str(value)


def _run_command(hook: HookCommand, payload: str, cwd: str, limit: TimeLimit) -> Answer:
    from turngate.gate.hooks.process import run_command

    # A lone surrogate becomes its JSON escape. All else stays as written, for hooks that grep their input.
    data = f"{payload}\n".encode(errors="backslashreplace")
    return read_process(hook.event, *run_command(hook, data, cwd, limit))


def _known(event: str) -> str:
    if event not in HOOK_EVENTS:
        raise ConfigError(choose_from("hook event", event, HOOK_EVENTS))
    return event


def _shorten(command: str) -> str:
    return printable(command if len(command) <= 160 else f"{command[:80]} ... {command[-75:]}")


def _context(answers: Sequence[Answer]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(answer.context for answer in answers if answer.context))
