"""Whether a call runs, asks or is refused, and what may follow a denial."""

from typing import NamedTuple

from turngate.policy.approval import ApprovalPolicy, Category
from turngate.policy.profiles import Profile
from turngate.policy.verdicts import ScriptVerdict

RETRY_ROUNDS = 3


class Skip(NamedTuple):
    """Run with no question."""

    reason: str | None = None
    source: str | None = None
    """The `file:line` of the rule that says so."""
    bypass_sandbox: bool = False


class NeedsApproval(NamedTuple):
    reason: str | None = None
    source: str | None = None
    category: Category = "sandbox_approval"


class Forbidden(NamedTuple):
    reason: str
    source: str | None = None


Requirement = Skip | NeedsApproval | Forbidden
_ALLOWED = "a rule allows this command"


def governed(policy: ApprovalPolicy, requirement: Requirement) -> Requirement:
    """A question that the policy may not ask is a refusal."""
    if not isinstance(requirement, NeedsApproval) or policy.may_ask(requirement.category):
        return requirement
    why = f"`{requirement.category}` is off" if policy.name == "granular" else "no question may be asked"
    what = requirement.reason or "this needs approval"
    return Forbidden(f"{what}, but under the `{policy.name}` approval policy {why}", requirement.source)


def default_requirement(policy: ApprovalPolicy, *, confined: bool) -> Requirement:
    """For a tool that has no requirement of its own."""
    asks = policy.name == "untrusted" or (confined and policy.name in ("on-request", "granular"))
    return governed(policy, NeedsApproval()) if asks else Skip()


def command_requirement(
    policy: ApprovalPolicy,
    verdict: ScriptVerdict,
    *,
    confined: bool,
    escalates: bool,
    allow_lifts_sandbox: bool = False,
) -> Requirement:
    """`escalates` is whether the model asked for more than the turn's sandbox gives."""
    if verdict.decision == "forbidden":
        return Forbidden(verdict.reason or "a rule forbids this command", verdict.source)
    if escalates and not policy.may_ask("sandbox_approval"):
        return governed(policy, NeedsApproval("the command asks for more permissions"))
    if verdict.decision == "prompt":
        return governed(policy, NeedsApproval(verdict.reason, verdict.source, "rules"))
    allowed = verdict.decision == "allow"
    if allowed and allow_lifts_sandbox and verdict.plain:
        return Skip(verdict.reason or _ALLOWED, verdict.source, bypass_sandbox=True)
    if escalates and confined:
        return NeedsApproval()
    if allowed:
        return Skip(verdict.reason or _ALLOWED, verdict.source)
    return _unruled_requirement(policy, verdict, confined=confined)


def _unruled_requirement(policy: ApprovalPolicy, verdict: ScriptVerdict, *, confined: bool) -> Requirement:
    if verdict.dangerous and (policy.may_ask("sandbox_approval") or not confined):
        return governed(policy, NeedsApproval("the command removes files by force"))
    if policy.name != "untrusted":
        return Skip()
    return Skip("the command is known to only read") if verdict.read_only and confined else NeedsApproval()


def file_change_requirement(policy: ApprovalPolicy, *, writable: bool) -> Requirement:
    """For a patch or a file write. `writable` is whether the turn's sandbox lets every path be written."""
    if writable:
        return NeedsApproval() if policy.name == "untrusted" else Skip()
    return governed(policy, NeedsApproval("it writes outside what the sandbox allows"))


def may_retry(policy: ApprovalPolicy, rounds_done: int) -> bool:
    return rounds_done < RETRY_ROUNDS and policy.may_ask("sandbox_approval")


def may_offer_unsandboxed(policy: ApprovalPolicy, profile: Profile) -> bool:
    """For a retry. Under `on-request` dropping the sandbox is for the model to ask, with its reason."""
    return policy.name != "on-request" and policy.may_ask("sandbox_approval") and not profile.has_deny


def retry_id(call_id: str, rounds_done: int) -> str:
    return f"{call_id}:retry{rounds_done + 1 if rounds_done else ''}"
