"""Whether input may be sent. Input to a shell is a command, and it runs in that shell's sandbox."""

from turngate.gate.call import Call
from turngate.gate.job import Job
from turngate.policy.access import WRITE
from turngate.policy.decisions import Forbidden, NeedsApproval, Requirement, Skip
from turngate.policy.turn import Turn
from turngate.rules.judge import judge
from turngate.sandbox.interface import Confinement


def is_unsandboxed(job: Job, turn: Turn) -> bool:
    """Whether it has no sandbox although a command of this turn would."""
    return turn.confined and (job.execution.process.survey is None or bool(job.origin and job.origin.escalated))


def input_requirement(job: Job, chars: str, call: Call) -> Requirement:
    turn, gate = call.turn, call.gate
    ruled: Requirement = Skip()
    if gate.rules:
        typed = (job.unfinished_line + chars).replace("\r", "\n")
        verdict = judge(typed, gate.rules, env={}, want_read_only=False, is_trusted_program=bool)
        if verdict.decision == "forbidden":
            return Forbidden(verdict.reason or "a rule forbids this command", verdict.source)
        if verdict.decision == "prompt":
            ruled = NeedsApproval(verdict.reason, verdict.source, "rules")
    subject = f"this is input for session {job.id}, which"
    has_no_sandbox = job.execution.process.survey is None
    if has_no_sandbox and turn.profile.has_deny:
        return Forbidden(f"{subject} runs with no sandbox, so this turn's `deny` would not hold")
    if is_unsandboxed(job, turn) or (has_no_sandbox and turn.approval.name == "untrusted"):
        return _asking(f"{subject} runs outside the sandbox", ruled, turn)
    now = gate.confinement(turn, call.standing_grant())
    if now and not (job.origin and job.origin.base and allows_no_more(job.origin.base, now)):
        return _asking(f"{subject} was started with permissions that this turn does not have", ruled, turn)
    return ruled


def allows_no_more(old: Confinement, new: Confinement) -> bool:
    """Says no where it cannot tell, as for a host that only a wildcard of the new one covers."""
    before, now = old.files.table(), new.files.table()
    files = set(new.files.globs) <= set(old.files.globs) and all(
        before.can_read(path) <= now.can_read(path)
        and before.can_write(path) <= now.can_write(path)
        and (before.access(path) == WRITE) <= (now.access(path) == WRITE)
        for path in (*before.rules, *now.rules)
    )
    hosts = (
        set(new.network.deny) <= set(old.network.deny)
        and old.network.open <= new.network.open
        and set(old.network.allow) <= set(new.network.allow)
    )
    return files and hosts and set(old.connect) <= set(new.connect) and set(old.publish) <= set(new.publish)


def _asking(reason: str, ruled: Requirement, turn: Turn) -> Requirement:
    """One question serves both, unless the rule's may not be asked."""
    if isinstance(ruled, NeedsApproval) and not turn.approval.may_ask(ruled.category):
        return ruled
    return NeedsApproval(f"{reason}; {ruled.reason}" if ruled.reason else reason, ruled.source)
