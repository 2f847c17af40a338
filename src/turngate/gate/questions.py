"""The questions that a call can raise: before it runs, about a held connection, to retry, and a tool's own."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from turngate.errors import ConfigError, choose_from
from turngate.gate.approvals import seek_approval
from turngate.gate.memory import Remembered
from turngate.gate.records import Approval, ApprovalRequest
from turngate.gate.requirement import Plan, refusal_of_grant
from turngate.gate.tool import Outcome, Steps
from turngate.policy.approval import CATEGORIES, Category, Decision
from turngate.policy.decisions import NeedsApproval, may_offer_unsandboxed, retry_id
from turngate.policy.denials import NetworkContext
from turngate.policy.grants import Surroundings, is_broad, past_shared_folders, smallest_grant
from turngate.policy.permissions import NO_PERMISSIONS, Permissions
from turngate.sandbox.git import git_folders_around, is_git_folder

if TYPE_CHECKING:
    from turngate.gate.attempt import SandboxAttempt
    from turngate.gate.call import Call
    from turngate.sandbox.execution import Execution
    from turngate.sandbox.proxy.questions import HeldConnection

_ONCE = (Decision.ACCEPT,)
_ONCE_OR_SESSION = (Decision.ACCEPT, Decision.ACCEPT_FOR_SESSION)
_LASTING = (Decision.ACCEPT, Decision.ACCEPT_FOR_SESSION, Decision.ACCEPT_ALWAYS)


def ask_before_running(
    call: Call, plan: Plan, remembered: Remembered | None
) -> Steps[tuple[Approval | None, Permissions]]:
    """Gives the answer if it was no, and what an earlier answer adds to the first attempt."""
    recalled = remembered.grant if remembered else NO_PERMISSIONS
    needed = plan.requirement if isinstance(plan.requirement, NeedsApproval) else None
    if not (needed or recalled or call.gate.reviews_everything(call.turn)):
        return None, NO_PERMISSIONS
    prefix = call.action.proposed_prefix() if plan.savable else None
    request = _request(
        call,
        call.call_id,
        _LASTING if prefix else _ONCE if plan.must_ask else _ONCE_OR_SESSION,
        reason=(needed and needed.reason) or call.action.reason,
        additional_permissions=plan.grant | recalled,
        unsandboxed=not (plan.sandboxed and call.turn.confined),
        proposed_rule=list(prefix) if prefix else None,
        category=needed.category if needed else "sandbox_approval",
    )
    answered_by = remembered.by if remembered and plan.is_answered_by(remembered) else None
    approval = yield from seek_approval(call, request, answered_by)
    if not approval.decision.accepts:
        return approval, NO_PERMISSIONS
    if approval.permissions is None:
        call.gate.memory.remember(call, approval, plan.grant, prefix, skips_question=True)
    return None, recalled


def retry_grant(call: Call, attempt: SandboxAttempt, outcome: Outcome) -> Permissions:
    if (survey := attempt.survey) is None:
        return NO_PERMISSIONS
    gate = call.gate
    place = Surroundings(
        survey.table, gate.machine.home, attempt.workspace_roots, survey.git_folders, gate.own_folders, attempt.network
    )
    # Another repository, such as the far end of a local push, gets the same grant as the workspace's own.
    others = git_folders_around(refusal.target for refusal in outcome.refusals if refusal.target.startswith("/"))
    command = call.action.command or ""
    place = place._replace(
        git_folders={top: top for top in others if not is_broad(top, place)} | survey.git_folders,
        script=command if isinstance(command, str) else " ".join(command),
    )
    grant = smallest_grant(past_shared_folders(outcome.refusals, place), place, attempt.permissions)
    return NO_PERMISSIONS if refusal_of_grant(call, grant) else grant


def ask_to_retry(call: Call, missing: Permissions, outcome: Outcome, rounds_done: int) -> Steps[Approval | None]:
    """None if there is nothing to offer."""
    turn, action = call.turn, call.action
    may_drop = may_offer_unsandboxed(turn.approval, turn.profile)
    may_drop = may_drop and not call.gate.settings.requirements.refuses_unsandboxed()
    if not (missing or may_drop):
        return None
    # Only the git grant is safe for a whole subcommand: `git config` with the config open could set anything.
    family = action.family() if missing == Permissions(write=[*filter(is_git_folder, missing.write)]) else None
    prefix = (family or action.proposed_prefix()) if missing else None
    yeses: Sequence[Decision] = (_LASTING if prefix else _ONCE_OR_SESSION) if missing else ()
    if any(path in call.gate.machine.hidden and not os.path.lexists(path) for path in missing.write):
        # It is offered whole only because it is not there yet. By a later call it may hold the user's keys.
        prefix, yeses = None, _ONCE
    request = _request(
        call,
        retry_id(call.call_id, rounds_done),
        (*yeses, Decision.ACCEPT_UNSANDBOXED) if may_drop else yeses,
        reason="the sandbox blocked it; on a yes it runs again from the start",
        denials=list(call.result.denials),
        additional_permissions=missing,
        network_context=next((refusal.network for refusal in outcome.refusals if refusal.network), None),
        proposed_rule=list(prefix) if prefix else None,
        session_rule=list(family) if family and missing else None,
    )
    approval = yield from seek_approval(call, request)
    call.gate.memory.remember(call, approval, missing, prefix, family=family)
    return approval


def ask_about_connection(call: Call, held: HeldConnection, execution: Execution) -> Steps[Permissions]:
    """Answers the held connection, and gives what was granted."""
    grant = Permissions(connect=list(held.grant))
    allowed = False
    try:
        if not refusal_of_grant(call, grant):
            request = _request(
                call,
                call.next_approval_id("network"),
                _LASTING,
                kind="network",
                reason="the command is waiting to connect; it will not run again",
                additional_permissions=grant,
                network_context=NetworkContext(held.host, held.port, held.protocol, held.address),
            )
            approval = yield from seek_approval(call, request)
            call.gate.memory.remember_for_all_calls(call.turn, approval.decision, grant)
            allowed = approval.decision.accepts
            if approval.decision == Decision.CANCEL:
                execution.terminate()
    finally:
        held.answer(allowed)
    return grant if allowed else NO_PERMISSIONS


def ask_for_tool(call: Call, reason: str, category: Category) -> Steps[bool]:
    if category not in CATEGORIES:
        raise ConfigError(choose_from("category", category, CATEGORIES))
    if not call.turn.approval.may_ask(category):
        return False
    request = _request(call, call.next_approval_id("question"), _ONCE, reason=reason, category=category)
    approval = yield from seek_approval(call, request)
    if approval.decision == Decision.CANCEL:
        call.cancel()
    return approval.decision.accepts


def _request(call: Call, approval_id: str, yeses: Sequence[Decision], **fields: Any) -> ApprovalRequest:
    action = call.action
    # A copy, so that an approver that edits the request cannot change what is granted.
    fields["additional_permissions"] = Permissions(**fields.get("additional_permissions", NO_PERMISSIONS).to_dict())
    return ApprovalRequest(
        kind=fields.pop("kind", action.kind),
        approval_id=approval_id,
        call_id=call.call_id,
        turn_id=call.turn.turn_id,
        tool=call.result.tool,
        cwd=action.cwd or call.turn.cwd,
        command=list(action.command) if isinstance(action.command, list) else action.command,
        changes=action.changes,
        grant_root=action.grant_root,
        available_decisions=[*yeses, Decision.DECLINE, Decision.CANCEL, Decision.DEFER],
        input=dict(call.result.input),
        **fields,
    )
