"""One call on its way through the gate."""

# Or `inspect.signature` would evaluate the names that are imported only for types.
from __future__ import annotations

from collections.abc import Callable, Sequence
from types import CoroutineType
from typing import TYPE_CHECKING, Any, Protocol, cast

from turngate.errors import TurngateError
from turngate.gate.attempt import SandboxAttempt
from turngate.gate.events import Event, Listener
from turngate.gate.records import Approval, ApprovalRequest, Result
from turngate.gate.tool import NO_ACTION
from turngate.policy.approval import Decision
from turngate.policy.permissions import NO_PERMISSIONS, Permissions
from turngate.policy.turn import Turn
from turngate.text import printable

if TYPE_CHECKING:
    from turngate.gate.gate import Gate
    from turngate.gate.hooks.types import HookCall
    from turngate.gate.tool import Steps
    from turngate.sandbox.execution import Execution

Approver = Callable[[ApprovalRequest], Any]
"""Returns a `Decision` or its string, or an awaitable of one.

To a request of the kind `permissions` it may return `(decision, permissions)`, to grant only that part.
"""


class Resolver(Protocol):
    """Awaits what a user's callable returned, if it needs that, until the call is cancelled."""

    def __call__(self, value: object, call: Call | None = None) -> object: ...


class Call:
    """It keeps the turn that it started in, whatever happens to the session meanwhile."""

    action = NO_ACTION
    """Set from when its tool has prepared it, until it ends."""

    def __init__(
        self, gate: Gate, tool: str, input: object, call_id: str, approver: Approver | None, listener: Listener | None
    ) -> None:
        self.gate = gate
        self.turn: Turn = gate.turn
        self.call_id = call_id
        self.approver = approver
        self.listeners = (*gate.listeners, listener) if listener else gate.listeners
        self.result = Result(tool, call_id, self.turn.turn_id, input, self.turn.approval.spelled())
        self.hook_call: HookCall | None = None
        self.execution: Execution | None = None
        self.cancelled = False
        self.cancel_reason: str | None = None
        self.asking = False
        self.on_cancel: Callable[[], object] | None = None
        self.resolver: Resolver = gate.resolve
        self.attempt_notes: Sequence[str] = ()
        self.missing = NO_PERMISSIONS
        """What a new call would have to ask for, to get past the last attempt's denials."""
        self._questions = 0

    def emit(self, event: Event) -> None:
        for listener in self.listeners:
            if type(heard := listener(event)) is CoroutineType:
                self.resolver(heard)

    def resolve(self, value: object) -> object:
        return self.resolver(value, self)

    def cancel(self, reason: str | None = None) -> None:
        """From any thread. Whatever runs is ended, and nothing more starts."""
        self.cancel_reason = self.cancel_reason or reason
        self.cancelled = True
        if execution := self.execution:
            execution.terminate()
        if on_cancel := self.on_cancel:
            on_cancel()

    def stop_if_cancelled(self) -> None:
        """For the last moment before an effect. The gate turns the error into a `cancelled` result."""
        if self.cancelled:
            raise TurngateError("the call was cancelled")

    def standing_grant(self) -> Permissions:
        """What every call of this turn may do beyond its profile."""
        return self.gate.standing_grant(self.turn)

    def preview(self) -> SandboxAttempt:
        """The turn's own sandbox, for `prepare` to look at files in. It is not recorded, so it must change nothing."""
        return SandboxAttempt(self, self.standing_grant(), sandboxed=True, recorded=False)

    def next_approval_id(self, about: str) -> str:
        self._questions += 1
        return f"{self.call_id}:{about}{self._questions if self._questions > 1 else ''}"

    def ask_user(self, request: ApprovalRequest) -> Approval:
        """An approver that fails, or gives an answer that was not offered, has not said yes."""
        assert self.approver is not None
        self.asking = True
        try:
            answer = Decision.CANCEL if self.cancelled else self.resolve(self.approver(request))
        except Exception as error:
            if self.cancelled:
                return self.cancelling(request)
            fault = f"the approver raised {type(error).__name__}: {printable(str(error))}"
            return Approval(request.approval_id, "user", Decision.DECLINE, fault)
        finally:
            self.asking = False
        return self.cancelling(request) if self.cancelled else user_approval(request, answer)

    def cancelling(self, request: ApprovalRequest) -> Approval:
        """What closes the open question of a cancelled call. With a reason, it was the host program's own doing."""
        return Approval(
            request.approval_id, "host" if self.cancel_reason else "user", Decision.CANCEL, self.cancel_reason
        )

    def run_blocking[T](self, steps: Steps[T]) -> T:
        """For code that cannot be put aside, and so takes `defer` as a no."""
        try:
            request = next(steps)
            while True:
                approval = self.ask_user(request)
                if approval.decision == Decision.DEFER:
                    approval = Approval(request.approval_id, "user", Decision.DECLINE, "this question cannot wait")
                request = steps.send(approval)
        except StopIteration as end:
            return cast(T, end.value)
        finally:
            steps.close()


def user_approval(request: ApprovalRequest, answer: object) -> Approval:
    if isinstance(answer, tuple) and len(answer) == 2 and isinstance(part := answer[1], Permissions):
        if request.kind != "permissions" or not request.additional_permissions.reaches(part):
            fault = "the answer grants what was not asked for"
            return Approval(request.approval_id, "user", Decision.DECLINE, fault)
        approval = user_approval(request, answer[0] if part else Decision.DECLINE)
        approval.permissions = part if approval.decision.accepts else None
        return approval
    if not isinstance(answer, str):
        fault = f"the answer must be a Decision or its string, not {type(answer).__name__}"
        return Approval(request.approval_id, "user", Decision.DECLINE, fault)
    # A lasting yes that is not on offer still holds a yes to the next shorter span.
    shorter: tuple[str, ...] = (Decision.ACCEPT_ALWAYS, Decision.ACCEPT_FOR_SESSION, Decision.ACCEPT)
    if answer == Decision.ACCEPT_UNSANDBOXED and request.unsandboxed:
        answer = Decision.ACCEPT
    candidates = shorter[shorter.index(answer) :] if answer in shorter else (answer,)
    for decision in candidates:
        if decision in request.available_decisions:
            return Approval(request.approval_id, "user", Decision(decision))
    fault = f"the answer {printable(repr(str(answer)[:80]))} is not among those offered"
    return Approval(request.approval_id, "user", Decision.DECLINE, fault)
