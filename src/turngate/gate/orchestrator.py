"""Requirement, approval, attempt, retry: the same four steps for every tool."""

from collections.abc import Generator

from turngate.gate.attempt import SandboxAttempt
from turngate.gate.call import Call
from turngate.gate.events import ActionReady, AttemptStarted, Denied
from turngate.gate.records import Approval, Attempt, Status
from turngate.gate.requirement import ALL_BUT_THE_DENIED, Plan, plan_for, recall
from turngate.gate.tool import Outcome, Steps
from turngate.policy.approval import Decision
from turngate.policy.decisions import Forbidden, NeedsApproval, may_retry
from turngate.policy.denials import fold
from turngate.policy.permissions import Permissions


def orchestrate(call: Call, hook_question: str | None) -> Steps[None]:
    result, action = call.result, call.action
    plan = plan_for(call, hook_question)
    result.rule = plan.requirement.source
    if isinstance(plan.requirement, Forbidden):
        return finish(call, "forbidden", plan.requirement.reason)
    if call.listeners:
        call.emit(ActionReady(call.call_id, action.kind, action.command, action.cwd or call.turn.cwd, action.changes))

    grant = call.standing_grant() | plan.grant
    remembered = recall(call)
    if isinstance(plan.requirement, NeedsApproval) or remembered or call.gate.reviews_everything(call.turn):
        from turngate.gate.questions import ask_before_running

        refusal, recalled = yield from ask_before_running(call, plan, remembered)
        if refusal:
            return _refuse(call, refusal, "declined")
        part = result.approvals[-1].permissions if result.approvals else None
        grant = call.standing_grant() | (part or plan.grant) | recalled
    yield from _attempt_and_retry(call, plan, grant)


def finish(call: Call, status: Status, reason: str | None) -> None:
    call.result.status, call.result.reason = status, reason


def _attempt_and_retry(call: Call, plan: Plan, grant: Permissions) -> Steps[None]:
    sandboxed, rounds_done = plan.sandboxed, 0
    while not call.cancelled:
        attempt = SandboxAttempt(call, grant, sandboxed=sandboxed)
        outcome = yield from _run(call, attempt, is_retry=rounds_done > 0)
        if call.cancelled and outcome.status == "completed" and outcome.exit_code:
            break
        if not outcome.refusals:
            return finish(call, outcome.status, outcome.reason)
        from turngate.gate.questions import ask_to_retry, retry_grant

        missing = retry_grant(call, attempt, outcome)
        # A new call starts without what this one was granted on its way.
        call.missing = missing and missing | (attempt.permissions - call.standing_grant() - ALL_BUT_THE_DENIED)
        if outcome.status != "completed" or not outcome.exit_code:
            return finish(call, outcome.status, outcome.reason)
        finish(call, "denied", "the sandbox blocked it")
        if any(refusal.answered for refusal in outcome.refusals):
            # A host that was refused while the command waited has had its question.
            noes = [approval for approval in call.result.approvals if not approval.decision.accepts]
            return _refuse(call, noes[-1], "denied") if noes else None
        if not (call.action.escalate_on_failure and may_retry(call.turn.approval, rounds_done)):
            return None
        if (approval := (yield from ask_to_retry(call, missing, outcome, rounds_done))) is None:
            return None
        if not approval.decision.accepts:
            return _refuse(call, approval, "denied")
        sandboxed = approval.decision != Decision.ACCEPT_UNSANDBOXED
        grant, rounds_done = attempt.permissions | missing, rounds_done + 1
    return finish(call, "cancelled", "the call was cancelled")


def _run(call: Call, attempt: SandboxAttempt, *, is_retry: bool) -> Steps[Outcome]:
    result = call.result
    record = Attempt(
        attempt.type,
        attempt.profile.name,
        list(attempt.workspace_roots),
        "sandbox_denied" if is_retry else None,
        Permissions(**attempt.permissions.to_dict()) if attempt.confinement else Permissions(),
    )
    result.attempts.append(record)
    result.exit_code, result.stdout, result.stderr, result.truncated, result.denials = None, "", "", False, []
    if call.listeners:
        call.emit(AttemptStarted(call.call_id, record))
    call.stop_if_cancelled()
    running = call.action.run(attempt)
    outcome = (yield from running) if isinstance(running, Generator) else running
    if not isinstance(outcome, Outcome):
        raise TypeError(f"{type(call.action).__name__}.run must give an Outcome, not {type(outcome).__name__}")

    result.exit_code = record.exit_code = outcome.exit_code
    result.stdout, result.stderr, result.truncated = outcome.stdout, outcome.stderr, outcome.truncated
    result.data, call.attempt_notes = dict(outcome.data), outcome.notes
    if outcome.refusals:
        result.denials = record.denials = fold(outcome.refusals)
        for denial in record.denials:
            call.emit(Denied(call.call_id, denial))
    return outcome


def _refuse(call: Call, approval: Approval, status: Status) -> None:
    if approval.decision == Decision.CANCEL:
        return finish(call, "cancelled", approval.reason or "the user cancelled the call")
    if approval.by == "hook" and status == "declined":
        status = "forbidden"
    why = approval.reason or "the user declined"
    return finish(call, status, f"the sandbox blocked it, and {why}" if status == "denied" else why)
