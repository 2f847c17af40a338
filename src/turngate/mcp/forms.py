"""A question as an elicitation form, and the filled form as a decision."""

from typing import Any

from mcp import types

from turngate import ApprovalRequest, Decision, describe_decision, describe_request

FIELD = "answer"
_FIRST_VERSION_WITH_TITLED_CHOICES = "2025-11-25"


def can_show_forms(capabilities: types.ClientCapabilities | None) -> bool:
    """A client that names no mode predates the URL mode, and means forms."""
    modes = capabilities.elicitation if capabilities else None
    return modes is not None and (modes.form is not None or modes.url is None)


def form_for(request: ApprovalRequest, protocol_version: str, *, turn_span: str) -> types.ElicitRequestFormParams:
    """It always has a field: a client that is set to approve its own tools may accept an empty schema unseen."""
    titles = {decision.value: describe_decision(request, decision) for decision in _offered(request)}
    if request.kind == "permissions":
        titles[Decision.ACCEPT.value] = f"yes, {turn_span}"
    field: dict[str, Any] = {"type": "string", "title": "Allow?", "default": _default(request).value}
    if protocol_version >= _FIRST_VERSION_WITH_TITLED_CHOICES:
        field["oneOf"] = [{"const": value, "title": title} for value, title in titles.items()]
    else:
        field |= {"enum": list(titles), "enumNames": list(titles.values())}
    return types.ElicitRequestFormParams(
        message=describe_request(request), requested_schema={"type": "object", "properties": {FIELD: field}}
    )


def decision_from(request: ApprovalRequest, reply: types.ElicitResult) -> Decision:
    if reply.action != "accept":
        return Decision(reply.action)
    answer = (reply.content or {}).get(FIELD)
    if answer in (None, ""):
        return _default(request)
    return next((decision for decision in _offered(request) if decision == answer), Decision.DECLINE)


def _offered(request: ApprovalRequest) -> list[Decision]:
    return [*(decision for decision in request.available_decisions if decision.accepts), Decision.DECLINE]


def _default(request: ApprovalRequest) -> Decision:
    """Where the only yes to a retry drops the sandbox, it has to be picked."""
    return Decision.ACCEPT if Decision.ACCEPT in request.available_decisions else Decision.DECLINE
