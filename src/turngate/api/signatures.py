"""The keywords that both kinds of session take."""

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

from turngate.gate.call import Approver
from turngate.gate.events import Listener
from turngate.gate.options import PathLike
from turngate.policy.permissions import Permissions
from turngate.policy.profiles import Profile

ApprovalOption = str | Mapping[str, Mapping[str, bool]]


class CallOptions(TypedDict, total=False):
    approver: Approver | None
    """Answers this call's questions in place of the session's approver."""
    on_event: Listener | None


class ShellOptions(CallOptions, total=False):
    call_id: str | None
    workdir: PathLike | None
    timeout_ms: float | None
    stdin: str | bytes | None
    env: Mapping[str, str | None] | None
    sandbox_permissions: str | None
    additional_permissions: Permissions | Mapping[str, Any] | None
    justification: str | None
    prefix_rule: Sequence[str] | None


class TurnOptions(TypedDict, total=False):
    approval: ApprovalOption | None
    sandbox: str | None
    permissions: str | Profile | None
    cwd: PathLike | None
    workspace_roots: Sequence[PathLike] | None
    approvals_reviewer: str | None
    turn_id: str | None
    transcript: Sequence[Mapping[str, Any]] | None
    """What the guardian is shown of the conversation."""


def split_shell_options(command: object, options: ShellOptions) -> tuple[dict[str, Any], str | None, CallOptions]:
    input: dict[str, Any] = {"command": command, **options}
    call_options: CallOptions = {"approver": input.pop("approver", None), "on_event": input.pop("on_event", None)}
    return input, input.pop("call_id", None), call_options
