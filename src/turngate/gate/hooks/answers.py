"""What a hook's exit status and output mean, in Codex's protocol and in Claude Code's. Nothing here runs anything."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from turngate.config.strict_json import loads
from turngate.errors import choose_from

_COMMON: Mapping[str, type] = {
    "continue": bool,
    "stopReason": str,
    "suppressOutput": bool,
    "systemMessage": str,
    "decision": str,
    "reason": str,
    "hookSpecificOutput": Mapping,
}
_SPECIFIC: Mapping[str, Mapping[str, type]] = {
    "PreToolUse": {"permissionDecision": str, "permissionDecisionReason": str, "updatedInput": Mapping},
    "PermissionRequest": {"decision": Mapping},
    "PostToolUse": {"updatedToolOutput": str, "updatedMCPToolOutput": str},
}
_PERMISSION: Mapping[str, type] = {
    "behavior": str,
    "message": str,
    "interrupt": bool,
    "updatedInput": Mapping,
    "updatedPermissions": list,
}
_KINDS: Mapping[type, str] = {bool: "true or false", str: "a string", Mapping: "an object", list: "a list"}
# Plain text is no opinion. Text that was meant as an answer is not plain: it may have been a refusal.
_MEANT_AS_ANSWER = re.compile(
    r"""^[ \t]*\{|\A\[\s*[\]{"]|(?:decision|permissionDecision|hookSpecificOutput)\\?["']?\s*:"""
    r"""|\A"?(?i:deny|denied|block|blocked|false)"?\Z|[\0\ufffd]""",
    re.MULTILINE,
)


class HookFault(Exception):
    """The hook gave no usable answer. `detail` may quote what it printed, which the message itself never does."""

    def __init__(self, fault: str, detail: str = "") -> None:
        super().__init__(fault)
        self.detail = detail.strip()[-500:]


class Answer(NamedTuple):
    decision: str | None = None
    """`block`, `ask` or `allow`."""
    reason: str | None = None
    updated_input: Mapping[str, Any] | None = None
    updated_output: str | None = None
    context: str | None = None
    notice: str | None = None
    """For the user, not the model."""
    failed: bool = False


def read_process(event: str, status: int, stdout: str, stderr: str) -> Answer:
    if status == 2:
        return Answer("block", stderr.strip() or None)
    if status != 0:
        raise HookFault(f"exited with status {status}" if status > 0 else f"was killed by signal {-status}", stderr)
    text = stdout.strip()
    if not _MEANT_AS_ANSWER.search(text):
        return Answer()
    try:
        value = loads(text)
    except (ValueError, RecursionError) as error:
        raise HookFault("printed invalid JSON", f"{error}: {text[:200]}") from None
    return read_answer(event, value)


def read_answer(event: str, value: object) -> Answer:
    if value is None:
        return Answer()
    top = _checked(value, _COMMON)
    own = _checked(
        top.get("hookSpecificOutput", {}), {"hookEventName": str, "additionalContext": str, **_SPECIFIC[event]}
    )
    _one_of("hookEventName", own.get("hookEventName", event), (event,))
    readers = {"PreToolUse": _pre_tool_use, "PermissionRequest": _permission_request, "PostToolUse": _post_tool_use}
    answer = readers[event](own)
    answer = answer._replace(context=own.get("additionalContext"), notice=top.get("systemMessage", answer.notice))
    if _one_of("decision", top.get("decision", "approve"), ("approve", "block")) == "block":
        return answer._replace(decision="block", reason=top.get("reason") or answer.reason)
    if not top.get("continue", True):
        return answer._replace(decision="block", reason=top.get("stopReason") or top.get("reason") or answer.reason)
    return answer


def _pre_tool_use(own: Mapping[str, Any]) -> Answer:
    # `allow` only carries a rewrite. Whether to ask is left to the policy and to PermissionRequest hooks.
    meanings = {"allow": None, "deny": "block", "ask": "ask", "defer": "ask"}
    decision = meanings[_one_of("permissionDecision", own.get("permissionDecision", "allow"), tuple(meanings))]
    return Answer(decision, own.get("permissionDecisionReason") if decision else None, own.get("updatedInput"))


def _permission_request(own: Mapping[str, Any]) -> Answer:
    if "decision" not in own:
        return Answer()
    decision = _checked(own["decision"], _PERMISSION)
    if _one_of("behavior", decision.get("behavior"), ("allow", "deny")) == "deny" or decision.get("interrupt"):
        return Answer("block", decision.get("message"))
    if "updatedInput" in decision:
        return Answer(notice="allowed only a changed input, which takes a PreToolUse hook; the question stands")
    return Answer("allow", decision.get("message"))


def _post_tool_use(own: Mapping[str, Any]) -> Answer:
    return Answer(updated_output=own.get("updatedToolOutput", own.get("updatedMCPToolOutput")))


def _checked(value: object, kinds: Mapping[str, type]) -> dict[str, Any]:
    """The object without its nulls. An unknown key is a fault, since it may be a misspelt refusal."""
    if not isinstance(value, Mapping):
        raise HookFault(f"answered with a {type(value).__name__}, not an object")
    for name, item in value.items():
        if name not in kinds:
            raise HookFault("answered with an unknown key", choose_from("key", name, list(kinds)))
        if item is not None and not isinstance(item, kinds[name]):
            raise HookFault(f"answered with a {name} that is not {_KINDS[kinds[name]]}")
    return {name: item for name, item in value.items() if item is not None}


def _one_of(key: str, value: object, names: tuple[str, ...]) -> str:
    if value not in names:
        raise HookFault(f"answered with a wrong {key}", choose_from(key, value, names))
    return str(value)
