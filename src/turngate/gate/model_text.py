"""What the model reads."""

from typing import TYPE_CHECKING

from turngate.policy.access import DENY
from turngate.policy.denials import Denial
from turngate.policy.hosts import is_closed
from turngate.policy.permissions import NO_PERMISSIONS
from turngate.sandbox.interface import OUTPUT_CAP
from turngate.text import printable

if TYPE_CHECKING:
    from turngate.gate.call import Call
    from turngate.gate.records import Result

_MOST_CHARACTERS, _ROOM_FOR_A_MARK = OUTPUT_CAP, 100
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
_BEHIND_EXIT_0 = (
    "Despite exit code 0, what is listed did not happen, and the command was not run again. "
    "Its other steps are done, so repeat only what is missing."
)
_AFTER_A_RETRY = (
    "This is the output of a retry. An earlier attempt ran until the sandbox blocked it, "
    "and what it had done by then was not undone."
)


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
            lines += [f"{name}:", _bounded(text).removesuffix("\n")]
    if result.denials:
        lines += ["The sandbox blocked:", *(f"- {describe_denial(denial)}" for denial in result.denials)]
        if result.status == "completed" and result.exit_code == 0:
            lines.append(_BEHIND_EXIT_0)
    elif result.exit_code and len(result.attempts) > 1:
        lines.append(_AFTER_A_RETRY)
    return "\n".join((*lines, *result.notes))


def _bounded(text: str) -> str:
    """A file, or an own tool's output, can be far longer than a command's is let be."""
    if len(text) <= _MOST_CHARACTERS + _ROOM_FOR_A_MARK:
        return text
    half = _MOST_CHARACTERS // 2
    return f"{text[:half]}\n[... {len(text) - 2 * half} characters omitted ...]\n{text[-half:]}"


def describe_denial(denial: Denial) -> str:
    text = f"{denial.op} {denial.target}"
    if denial.count > 1:
        text += f" ({denial.count} {'paths in it' if denial.target.startswith('/') else 'destinations'})"
    elif denial.op == "write" and denial.target.endswith("/.git/config.lock"):
        text += " (git's settings, such as remotes and a branch's upstream)"
    return printable(f"{text} ({denial.reason})" if denial.reason else text)


def how_to_ask(call: Call) -> str:
    """The way forward after a denial that stands."""
    if _is_all_denied(call):
        return "The user's configuration denies this, and no permission lifts that. Do without it."
    if not call.turn.approval.may_ask("sandbox_approval"):
        if call.turn.approval.may_ask("request_permissions"):
            return f"If the task needs this, call request_permissions with permissions {_wanted(call)}."
        return (
            "The approval policy lets no command ask for additional_permissions. "
            "Stay inside the workspace, or tell the user what is needed."
        )
    refusals = [approval.by for approval in call.result.approvals if not approval.decision.accepts]
    if "nobody" in refusals:
        needed = f": additional_permissions {_wanted(call)}" if call.missing else ""
        return f"Nobody can be asked here. Stay inside the workspace, or tell the user what is needed{needed}."
    opening = "If the task needs this"
    if refusals:
        opening = "The answer was no, so do not work around the sandbox. Only if the user changes their mind"
    if call.result.tool in ("shell", "exec_command"):
        return (
            f'{opening}, call again with sandbox_permissions "with_additional_permissions", '
            f"additional_permissions {_wanted(call)} and a justification."
        )
    return f"{opening}, call request_permissions with permissions {_wanted(call)}."


def _wanted(call: Call) -> str:
    import json

    return json.dumps(call.missing.to_dict()) if call.missing else '{"write": [PATH]} (or "read", "connect")'


def _is_all_denied(call: Call) -> bool:
    if call.missing or not (confinement := call.gate.confinement(call.turn, NO_PERMISSIONS)):
        return False
    table = confinement.files.table()

    def is_denied(denial: Denial) -> bool:
        if denial.target.startswith("/"):
            return table.access(denial.target) == DENY
        address = denial.network_context and denial.network_context.address
        return is_closed(confinement.network, address or denial.target)

    return all(map(is_denied, call.result.denials))
