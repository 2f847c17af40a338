"""What would happen to a command, from the very code that decides when it is run."""

from typing import Any, NamedTuple

from turngate.errors import InputError
from turngate.gate.call import Call
from turngate.gate.gate import Gate
from turngate.gate.registry import find_tool
from turngate.gate.requirement import plan_for, recall
from turngate.policy.decisions import Forbidden, NeedsApproval, Skip
from turngate.policy.permissions import Permissions


class Explanation(NamedTuple):
    requirement: str
    """`skip`, `needs_approval` or `forbidden`."""
    reason: str
    source: str
    """The `file:line` of the rule or setting that decided; else `option` or `default`."""
    approval_policy: str | dict[str, dict[str, bool]]
    permission_profile: str
    sandbox: str
    """The first attempt's type."""
    workspace_roots: list[str]
    additional_permissions: Permissions
    remembered: str | None
    """`session` or `saved`, if an earlier answer applies."""
    hooks: list[str]
    """The hook commands that could still block, rewrite or answer. They are not run."""
    profile_source: str
    """Like `source`, for the permission profile."""
    reviewer: str
    """Who would answer a question: `user` or `guardian`."""

    def to_dict(self) -> dict[str, Any]:
        return {**self._asdict(), "additional_permissions": self.additional_permissions.to_dict()}


def explain(gate: Gate, input: dict[str, Any]) -> Explanation:
    call = Call(gate, "shell", input, "explain", None, None)
    turn, settings = call.turn, gate.settings
    try:
        call.action = find_tool(call).prepare(input, call)
    except InputError as error:
        raise InputError(f"cannot explain this command: {error}") from None
    plan, remembered = plan_for(call), recall(call)
    requirement = plan.requirement
    if reason := gate.ended_turns.get(turn.turn_id):
        requirement = Forbidden(reason, gate.setting.origin_of("reviewer"))
    elif isinstance(requirement, Skip) and gate.reviews_everything(turn):
        requirement = NeedsApproval("the guardian reviews every call", gate.setting.origin_of("reviewer"))
    elif isinstance(requirement, NeedsApproval) and plan.is_answered_by(remembered):
        covered = Skip("an earlier answer covers it", requirement.source)
        requirement = requirement if gate.reviews_everything(turn) else covered
    name, usual = {
        Skip: ("skip", f"the `{turn.approval.name}` policy has no question about it"),
        NeedsApproval: ("needs_approval", f"the `{turn.approval.name}` policy asks about it"),
        Forbidden: ("forbidden", ""),
    }[type(requirement)]
    return Explanation(
        name,
        requirement.reason or usual,
        requirement.source or gate.setting.origin_of("approval"),
        turn.approval.spelled(),
        turn.profile.name,
        turn.profile.mode if plan.sandboxed and turn.confined else "none",
        list(turn.workspace_roots),
        call.standing_grant() | plan.grant | (remembered.grant if remembered else Permissions()),
        remembered.by if remembered else None,
        [f"{hook.event}: {hook.command} ({hook.source})" for hook in settings.hooks],
        gate.setting.origin_of("profile"),
        "guardian" if gate.is_reviewed(turn) else "user",
    )
