"""Who answers a question: hooks, then an earlier answer, then the guardian or the user."""

from typing import TYPE_CHECKING

from turngate.gate.events import ApprovalRequested, ApprovalResolved
from turngate.gate.records import Approval, ApprovalRequest
from turngate.gate.tool import Steps
from turngate.policy.approval import Decision

if TYPE_CHECKING:
    from turngate.gate.call import Call

REFUSALS_THAT_END_A_TURN = 3


def seek_approval(call: Call, request: ApprovalRequest, remembered_by: str | None = None) -> Steps[Approval]:
    gate = call.gate
    call.emit(ApprovalRequested(call.call_id, request))
    approval = _ask_hooks(call, request)
    if approval is None and remembered_by and not gate.reviews_everything(call.turn):
        approval = Approval(request.approval_id, remembered_by, Decision.ACCEPT)
    if approval is None and gate.is_reviewed(call.turn):
        approval = _ask_guardian(call, request)
    if approval is None and call.approver is None:
        approval = Approval(request.approval_id, "nobody", Decision.DECLINE, "there was nobody to ask for approval")
    if approval is None:
        approval = yield request
    call.result.approvals.append(approval)
    call.emit(ApprovalResolved(call.call_id, request, approval))
    return approval


def _plain_yes(request: ApprovalRequest) -> Decision:
    """A hook's or the guardian's yes is to the narrow grant. Only a person drops the sandbox unasked by the model."""
    return Decision.ACCEPT if Decision.ACCEPT in request.available_decisions else Decision.DECLINE


def _ask_hooks(call: Call, request: ApprovalRequest) -> Approval | None:
    if call.hook_call is None:
        return None
    verdict = call.gate.hooks_for(call).permission_request(call.hook_call, request.to_dict())
    if call.cancelled:
        return call.cancelling(request)
    if verdict.behavior == "deny":
        return Approval(request.approval_id, "hook", Decision.DECLINE, verdict.message or "a hook refused it")
    if verdict.behavior == "allow" and _plain_yes(request).accepts:
        return Approval(request.approval_id, "hook", Decision.ACCEPT)
    return None


def _ask_guardian(call: Call, request: ApprovalRequest) -> Approval:
    gate = call.gate
    review = gate.guardian_for(call).review(request.to_dict(), gate.transcript)
    if call.cancelled:
        return call.cancelling(request)
    request.review_id = review.review_id
    decision = _plain_yes(request) if review.allow else Decision.DECLINE
    reason = None if decision.accepts else f"the guardian refused it: {review.rationale}. Do not work around this"
    gate.refusals_in_a_row = 0 if decision.accepts else gate.refusals_in_a_row + 1
    if gate.refusals_in_a_row >= REFUSALS_THAT_END_A_TURN:
        decision = Decision.CANCEL
        gate.end_turn(call.turn, f"the guardian refused {REFUSALS_THAT_END_A_TURN} calls in a row, which ends the turn")
        reason = f"{reason}. That is {REFUSALS_THAT_END_A_TURN} refusals in a row, which ends the turn"
    return Approval(
        request.approval_id, "guardian", decision, reason, review.review_id, review.risk_level, review.rationale
    )
