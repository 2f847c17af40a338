"""Questions that leave the session as deferred calls, and the answers that come back."""

from typing import Any

from turngate import ApprovalRequest, AsyncSession, ConfigError, Decision, Result, Session, describe_request

LOST_QUESTION = (
    "the approval is for a question that this session does not hold, probably because the program was restarted. "
    "The call may have run in part, so it was not run again"
)


def defer(_: ApprovalRequest) -> Decision:
    return Decision.DEFER


def question(request: ApprovalRequest) -> dict[str, Any]:
    """In JSON's own types, as frameworks store it."""
    return {"description": describe_request(request), "turngate": request.to_dict()}


def resume(session: Session, request: ApprovalRequest, answer: Any) -> Result:
    """An answer that was not on offer is a no, as it is from an approver."""
    try:
        return session.resume(request.approval_id, answer)
    except ConfigError:
        return session.resume(request.approval_id, Decision.DECLINE)


async def resume_awaited(session: AsyncSession, request: ApprovalRequest, answer: Any) -> Result:
    try:
        return await session.resume(request.approval_id, answer)
    except ConfigError:
        return await session.resume(request.approval_id, Decision.DECLINE)
