"""One session's state: its turn, tools, memory and sandbox, and the calls that are in flight."""

import os
from collections.abc import Callable, Mapping, Sequence
from itertools import count
from typing import TYPE_CHECKING, Any, NamedTuple

from turngate.config import places
from turngate.config.settings import Settings
from turngate.errors import ConfigError, TurngateError
from turngate.gate.call import Approver, Call, Resolver, user_approval
from turngate.gate.events import HookRan, Listener
from turngate.gate.jobs import Jobs
from turngate.gate.machine import own_state_folders
from turngate.gate.memory import Memory
from turngate.gate.options import function, switch
from turngate.gate.records import Approval, ApprovalRequest, Result
from turngate.gate.registry import dispatch
from turngate.gate.setting import Setting
from turngate.gate.tool import NO_ACTION, Steps, Tool
from turngate.policy.approval import Decision
from turngate.policy.permissions import Permissions
from turngate.policy.turn import Choices, Turn
from turngate.sandbox.execution import Execution
from turngate.sandbox.interface import Confinement

if TYPE_CHECKING:
    from turngate.gate.guardian.review import Guardian
    from turngate.gate.hooks.runner import Hooks


class Deferred(NamedTuple):
    call: Call
    steps: Steps[None]
    request: ApprovalRequest


class Gate:
    def __init__(
        self,
        setting: Setting,
        tools: Mapping[str, Tool],
        *,
        approver: Approver | None,
        resolve: Resolver,
        hook_callables: Mapping[str, Sequence[Callable[..., Any]]],
        guardian: Callable[[dict[str, Any]], object] | None,
        strict_review: bool,
        keep_background: bool,
    ) -> None:
        self.setting = setting
        self.settings: Settings = setting.settings
        self.machine = setting.machine
        self.sandbox = setting.sandbox
        self.limits = setting.limits
        self.rules = setting.rules
        self.confinement: Callable[[Turn, Permissions], Confinement | None] = setting.confinement
        self.own_folders = (*own_state_folders(), places.config_folder())
        self.session_id = os.urandom(8).hex()
        self.tools = dict(tools)
        self.approver = approver
        self.resolve = resolve
        self.keep_background = keep_background
        self.listeners: tuple[Listener, ...] = ()
        self.memory = Memory()
        self.jobs = Jobs()
        self.transcript: Sequence[Mapping[str, Any]] | None = None
        self.refusals_in_a_row = 0
        self.ended_turns: dict[str, str] = {}
        self.has_hooks = bool(self.settings.hooks or hook_callables)
        self.may_redact = "PostToolUse" in (*hook_callables, *(hook.event for hook in self.settings.hooks))
        """Whether output must wait for a hook before anyone sees it."""
        self.closed = False
        self._hook_callables = hook_callables
        self._guardian = guardian
        self._strict_review = switch("strict_review", strict_review) or self.settings.guardian.strict
        self._call_numbers = count(1)
        self._active: dict[str, Call] = {}
        self._deferred: dict[str, Deferred] = {}
        self._check_deciders(setting.turn)

    @property
    def turn(self) -> Turn:
        return self.setting.turn

    def start_turn(self, overrides: Choices, turn_id: str | None, transcript: Sequence[Any] | None) -> Turn:
        self._check_open()
        turn = self.setting.start_turn(overrides, turn_id, self._check_deciders)
        self.transcript, self.refusals_in_a_row, self.ended_turns = transcript, 0, {}
        # A caller may use an id again, which must not bring back what an earlier turn was granted.
        self.memory.forget_turn(turn)
        return turn

    def end_turn(self, turn: Turn, reason: str) -> None:
        """Later calls are refused until the next turn starts."""
        self.ended_turns = {turn.turn_id: reason}

    def standing_grant(self, turn: Turn) -> Permissions:
        grant = self.memory.standing(turn)
        if grant and self.settings.requirements.refuses_grant(grant):
            grant = Permissions()
        return grant | self.setting.standing_grant(turn)

    def is_reviewed(self, turn: Turn) -> bool:
        return turn.reviewer == "auto_review" and turn.approval.name != "untrusted"

    def reviews_everything(self, turn: Turn) -> bool:
        return self._strict_review and self.is_reviewed(turn)

    def hooks_for(self, call: Call | None) -> Hooks:
        from turngate.gate.hooks.runner import Hooks

        def announce(run: Any) -> None:
            if call:
                call.emit(HookRan(call.call_id, *run))

        return Hooks(self.settings.hooks, self._hook_callables, announce, *self._waiting(call))

    def guardian_for(self, call: Call | None) -> Guardian:
        from turngate.gate.guardian.review import Guardian

        return Guardian(self.settings.guardian, self._guardian, *self._waiting(call))

    def _waiting(self, call: Call | None) -> tuple[Resolver, Callable[[], bool]]:
        """How a hook or the guardian awaits a coroutine, and learns that the call is cancelled."""
        return (call.resolver, lambda: call.cancelled) if call else (self.resolve, bool)

    def new_call_id(self) -> str:
        return next(name for number in self._call_numbers if (name := f"c{number}") not in self._active)

    def new_call(
        self,
        tool: str,
        input: object,
        call_id: str | None,
        approver: Approver | None = None,
        on_event: Listener | None = None,
    ) -> Call:
        self._check_open()
        if call_id is None:
            call_id = self.new_call_id()
        elif not isinstance(call_id, str) or not call_id:
            raise ConfigError(f"call_id must be a string that is not empty, not {call_id!r}")
        function("approver", approver, "a request")
        function("on_event", on_event, "an event")
        call = Call(self, tool, input, call_id, approver or self.approver, on_event)
        if self._active.setdefault(call_id, call) is not call:
            raise TurngateError(f"a call with the id {call_id!r} is already running or waiting for its answer")
        call.cancelled = call.cancelled or self.closed
        return call

    def run(self, call: Call) -> Result:
        return self._drive(call, dispatch(call), None)

    def claim(self, approval_id: str, decision: object) -> Deferred:
        """Take a deferred question, so that it is answered once. A wrong answer leaves it open."""
        self._check_open()
        deferred = self._deferred.get(approval_id) if isinstance(approval_id, str) else None
        if deferred and (fault := user_approval(deferred.request, decision).reason):
            raise ConfigError(f"{fault}: {', '.join(deferred.request.available_decisions)}")
        if deferred is None or self._deferred.pop(approval_id, None) is None:
            raise TurngateError(f"no question with the id {approval_id!r} is open; each is answered only once")
        return deferred

    def resume(self, deferred: Deferred, decision: object) -> Result:
        call, steps, request = deferred
        approval = call.cancelling(request) if call.cancelled else user_approval(request, decision)
        return self._drive(call, steps, approval, request)

    def cancel(self, call_id: str | None = None, reason: str | None = None) -> None:
        for call in self._active.copy().values():
            if call_id in (None, call.call_id):
                call.cancel(reason)
        self.end_cancelled()

    def end_cancelled(self) -> None:
        """A deferred call has no thread of its own that would notice."""
        for approval_id, deferred in self._deferred.copy().items():
            if deferred.call.cancelled and self._deferred.pop(approval_id, None) is not None:
                self.resume(deferred, Decision.CANCEL)

    def execution_of(self, call_id: str) -> Execution | None:
        call = self._active.get(call_id)
        return call.execution if call else None

    def close(self, *, wait: bool = True) -> None:
        if self.closed:
            return
        self.closed = True
        try:
            self.cancel()
            for tool in self.tools.values():
                tool.close()
            self.jobs.close()
        finally:
            self.sandbox.close(wait=wait)

    def _drive(
        self, call: Call, steps: Steps[None], approval: Approval | None, request: ApprovalRequest | None = None
    ) -> Result:
        try:
            while True:
                if approval and request and approval.decision == Decision.DEFER:
                    break
                request = steps.send(approval) if approval else next(steps)
                approval = call.ask_user(request)
        except StopIteration:
            self._forget(call)
            return call.result
        except BaseException:
            self._forget(call)
            steps.close()
            raise
        return self._put_aside(Deferred(call, steps, request))

    def _forget(self, call: Call) -> None:
        del self._active[call.call_id]
        # An action refers to its call. The collector counts objects, so a cycle could hold a large input for long.
        call.action = NO_ACTION

    def _put_aside(self, deferred: Deferred) -> Result:
        from dataclasses import replace

        result = deferred.call.result
        lists = {name: list(getattr(result, name)) for name in ("approvals", "attempts", "notes")}
        pending = replace(result, status="pending", reason=None, request=deferred.request, **lists)  # type: ignore[arg-type]
        if deferred.call.hook_call:
            # No PostToolUse hook has seen this output yet.
            pending.stdout = pending.stderr = ""
        # Whoever resumes it may have another loop, or none.
        deferred.call.resolver = self.resolve
        self._deferred[deferred.request.approval_id] = deferred
        if deferred.call.cancelled and self._deferred.pop(deferred.request.approval_id, None) is not None:
            return self.resume(deferred, Decision.CANCEL)
        return pending

    def _check_deciders(self, turn: Turn) -> None:
        """A hook or guardian that is set up wrongly is the caller's mistake, so it is raised now."""
        bounds = self.settings.requirements
        if self._hook_callables and bounds.managed_hooks_only:
            raise ConfigError(f"{bounds.source} allows only managed hooks, which a callable is not")
        if self.has_hooks:
            self.hooks_for(None)
        if self.is_reviewed(turn):
            self.guardian_for(None)

    def _check_open(self) -> None:
        if self.closed:
            raise TurngateError("the session is closed")
