"""What the model reads."""

from __future__ import annotations

from typing import TYPE_CHECKING

from turngate.policy.denials import Denial
from turngate.text import printable

if TYPE_CHECKING:
    from turngate.gate.call import Call
    from turngate.gate.records import Result

_HEADLINES = {
    "declined": "Not run",
    "forbidden": "Not allowed",
    "timed_out": "Timed out",
    "cancelled": "Cancelled",
    "failed": "Failed",
    "denied": "Denied",
    "pending": "Waiting for approval",
    "completed": "Note",
}


def describe_result(result: Result) -> str:
    if result.replacement is not None:
        return "\n".join((result.replacement, *result.notes))
    lines = []
    if result.reason or result.status != "completed":
        lines.append(f"{_HEADLINES[result.status]}: {result.reason or 'the user has yet to answer'}")
    if result.exit_code is not None:
        lines.append(f"Exit code: {result.exit_code}")
    for name, text in (("Output", result.stdout), ("Error output", result.stderr)):
        if text:
            lines += [f"{name}:", text.removesuffix("\n")]
    if result.denials:
        lines += ["The sandbox blocked:", *(f"- {describe_denial(denial)}" for denial in result.denials)]
    return "\n".join((*lines, *result.notes))


def describe_denial(denial: Denial) -> str:
    text = f"{denial.op} {denial.target}"
    if denial.count > 1:
        text += f" ({denial.count} paths in it)"
    return printable(f"{text} ({denial.reason})" if denial.reason else text)


def how_to_ask(call: Call) -> str:
    """The way forward after a denial that stands."""
    import json

    if any(approval.by != "nobody" and not approval.decision.accepts for approval in call.result.approvals):
        opening = "The answer was no, so do not work around the sandbox. Only if the user changes their mind"
    else:
        opening = "If the task needs this"
    if call.turn.approval.may_ask("sandbox_approval"):
        wanted = json.dumps(call.missing.to_dict()) if call.missing else '{"write": [PATH]} (or "read", "connect")'
        if call.result.tool in ("shell", "exec_command"):
            return (
                f'{opening}, call again with sandbox_permissions "with_additional_permissions", '
                f"additional_permissions {wanted} and a justification."
            )
        return f"{opening}, call request_permissions with permissions {wanted}."
    return (
        "The approval policy lets no command ask for additional_permissions. "
        "Stay inside the workspace, or tell the user what is needed."
    )
