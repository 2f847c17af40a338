"""The one stream of what the gate does. Listeners run in the call's own thread, before its next step."""

from collections.abc import Callable
from typing import Any, NamedTuple

from turngate.gate.records import Approval, ApprovalRequest, Attempt, Result
from turngate.policy.denials import Denial


class CallStarted(NamedTuple):
    call_id: str
    turn_id: str
    tool: str
    input: Any


class HookRan(NamedTuple):
    call_id: str
    event: str
    name: str
    status: str
    message: str | None
    seconds: float


class ActionReady(NamedTuple):
    """The input is valid and not forbidden. A question or an attempt follows."""

    call_id: str
    kind: str
    command: str | list[str] | None
    cwd: str
    changes: dict[str, dict[str, Any]] | None


class ApprovalRequested(NamedTuple):
    call_id: str
    request: ApprovalRequest


class ApprovalResolved(NamedTuple):
    call_id: str
    request: ApprovalRequest
    approval: Approval


class AttemptStarted(NamedTuple):
    call_id: str
    attempt: Attempt


class OutputReceived(NamedTuple):
    call_id: str
    stream: str
    data: bytes


class Denied(NamedTuple):
    call_id: str
    denial: Denial


class CallCompleted(NamedTuple):
    call_id: str
    result: Result


Event = (
    CallStarted
    | HookRan
    | ActionReady
    | ApprovalRequested
    | ApprovalResolved
    | AttemptStarted
    | OutputReceived
    | Denied
    | CallCompleted
)
Listener = Callable[[Event], object]
