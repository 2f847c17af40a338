"""What a call needs before it may run. The orchestrator acts on this, and `explain` reports it."""

from typing import NamedTuple

from turngate.gate.call import Call
from turngate.gate.memory import Remembered
from turngate.policy.access import DENY
from turngate.policy.decisions import Forbidden, NeedsApproval, Requirement, Skip, default_requirement, governed
from turngate.policy.hosts import is_closed
from turngate.policy.paths import is_within
from turngate.policy.permissions import NO_PERMISSIONS, Permissions

# What stands in for "no sandbox" under a profile with a deny, which only a sandbox can enforce.
ALL_BUT_THE_DENIED = Permissions(write=["/"], network=True)


class Plan(NamedTuple):
    requirement: Requirement
    sandboxed: bool = True
    grant: Permissions = NO_PERMISSIONS
    must_ask: bool = False
    """A hook or the tool wants this very call looked at, so no remembered answer will do."""

    @property
    def savable(self) -> bool:
        """A saved answer covers a whole prefix, so it stands in neither for a rule's question nor for the sandbox."""
        plain = isinstance(self.requirement, NeedsApproval) and self.requirement.category == "sandbox_approval"
        return plain and self.sandboxed and self.grant is not ALL_BUT_THE_DENIED and not self.must_ask

    def is_answered_by(self, remembered: Remembered | None) -> bool:
        if remembered is None or self.must_ask:
            return False
        if remembered.approved_exactly or not isinstance(self.requirement, NeedsApproval):
            return True
        return self.savable and remembered.approved_by_prefix and remembered.grant.covers(self.grant)


def plan_for(call: Call, hook_question: str | None = None) -> Plan:
    action, turn = call.action, call.turn
    requirement = action.requirement() or default_requirement(turn.approval, confined=turn.confined)
    if isinstance(requirement, Forbidden):
        return Plan(requirement)
    plan = Plan(requirement)
    bypass = isinstance(requirement, Skip) and requirement.bypass_sandbox
    if turn.confined and (action.unsandboxed or action.permissions or bypass):
        plan = _with_escalation(call, requirement)
    if hook_question and not isinstance(plan.requirement, Forbidden):
        asked = plan.requirement if isinstance(plan.requirement, NeedsApproval) else NeedsApproval(category="rules")
        plan = plan._replace(requirement=asked._replace(reason=hook_question), must_ask=True)
    if isinstance(plan.requirement, NeedsApproval):
        must_ask = plan.must_ask or action.ask_every_time
        return plan._replace(requirement=governed(turn.approval, plan.requirement), must_ask=must_ask)
    return plan


def recall(call: Call) -> Remembered | None:
    """The earlier answer that applies to this call, unless it gave what no answer may give now."""
    remembered = call.gate.memory.recall(call)
    return None if remembered and remembered.grant and refusal_of_grant(call, remembered.grant) else remembered


def refusal_of_grant(call: Call, grant: Permissions) -> str | None:
    """Why no answer could give this, if none could."""
    for path in grant.write:
        # One yes there would let a command save its own answers, or add a hook that runs with no sandbox.
        if any(is_within(path, folder) for folder in call.gate.own_folders):
            return f"{path} holds turngate's own settings or state, which no grant lets a command write"
    if confinement := call.gate.confinement(call.turn, NO_PERMISSIONS):
        table = confinement.files.table()
        for path in (*grant.read, *grant.write, *grant.connect):
            if path.startswith("/") and table.access(path) == DENY:
                return f"{path} is denied by the user's configuration, which no grant lifts"
        for endpoint in grant.connect:
            if is_closed(confinement.network, endpoint):
                return f"{endpoint} is a denied or link-local host, which only the user's configuration can allow"
    return call.gate.settings.requirements.refuses_grant(grant)


def _with_escalation(call: Call, requirement: Skip | NeedsApproval) -> Plan:
    action, turn = call.action, call.turn
    bound = call.gate.settings.requirements.refuses_unsandboxed()
    if isinstance(requirement, Skip) and requirement.bypass_sandbox and not (turn.profile.has_deny or bound):
        return Plan(requirement, sandboxed=False)
    if not (action.unsandboxed or action.permissions):
        return Plan(requirement)
    asked = requirement if isinstance(requirement, NeedsApproval) else NeedsApproval()
    if asked.category != "request_permissions" and not turn.approval.may_ask("sandbox_approval"):
        return Plan(NeedsApproval("it asks for more permissions"))
    if not action.unsandboxed:
        refusal = refusal_of_grant(call, action.permissions)
        return Plan(Forbidden(refusal)) if refusal else Plan(asked, grant=action.permissions)
    if bound:
        return Plan(Forbidden(bound, call.gate.settings.requirements.source))
    return Plan(asked, grant=ALL_BUT_THE_DENIED) if turn.profile.has_deny else Plan(asked, sandboxed=False)
