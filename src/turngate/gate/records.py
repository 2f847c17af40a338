"""The questions that the gate asks and the records that it returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from turngate.policy.approval import Decision
from turngate.policy.denials import Denial, NetworkContext
from turngate.policy.permissions import Permissions

Status = Literal["completed", "denied", "declined", "forbidden", "timed_out", "cancelled", "failed", "pending"]
RequestKind = Literal["command", "patch", "network", "permissions"]
_MOST_DEPTH = 100


@dataclass(slots=True)
class ApprovalRequest:
    kind: RequestKind
    approval_id: str
    call_id: str
    turn_id: str
    tool: str
    cwd: str
    command: str | list[str] | None = None
    reason: str | None = None
    denials: list[Denial] = field(default_factory=list)
    """Not empty for a retry: on a yes the action runs again, from its start."""
    additional_permissions: Permissions = field(default_factory=Permissions)
    """Exactly what `accept` adds."""
    unsandboxed: bool = False
    """Whether `accept` runs the action with no sandbox at all."""
    network_context: NetworkContext | None = None
    proposed_rule: list[str] | None = None
    """The command prefix that `accept_always` saves the answer for."""
    changes: dict[str, dict[str, Any]] | None = None
    grant_root: str | None = None
    review_id: str | None = None
    category: str = "sandbox_approval"
    available_decisions: list[Decision] = field(default_factory=list)
    input: dict[str, Any] = field(default_factory=dict)
    """The call's input. `env` and `stdin` in it can change what a command does."""
    session_rule: list[str] | None = None
    """The command prefix that `accept_for_session` covers, where that is more than this very command."""

    def to_dict(self) -> dict[str, Any]:
        return {name: _plain(getattr(self, name)) for name in self.__slots__}


@dataclass(slots=True)
class Approval:
    approval_id: str
    by: str
    """`user`, `hook`, `guardian`, `session` or `saved` (a remembered answer), `host` or `nobody`."""
    decision: Decision
    reason: str | None = None
    review_id: str | None = None
    risk_level: str | None = None
    rationale: str | None = None
    permissions: Permissions | None = None
    """The part that was granted, where that is less than was asked for."""

    def to_dict(self) -> dict[str, Any]:
        return {name: _plain(value) for name in self.__slots__ if (value := getattr(self, name)) is not None}


@dataclass(slots=True)
class Attempt:
    type: str
    """The sandbox mode, or `none` when nothing confined it."""
    permission_profile: str
    workspace_roots: list[str]
    retry_reason: str | None
    additional_permissions: Permissions
    exit_code: int | None = None
    denials: list[Denial] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        record = {name: _plain(getattr(self, name)) for name in self.__slots__}
        if not self.additional_permissions:
            del record["additional_permissions"]
        return record


class Advice(str):
    """A note that only a model can act on, as it names a tool's parameters."""


@dataclass(slots=True)
class Result:
    tool: str
    call_id: str
    turn_id: str
    input: Any
    approval_policy: str | dict[str, dict[str, bool]]
    status: Status = "pending"
    reason: str | None = None
    exit_code: int | None = None
    stdout: str = ""
    stderr: str = ""
    truncated: bool = False
    denials: list[Denial] = field(default_factory=list)
    approvals: list[Approval] = field(default_factory=list)
    attempts: list[Attempt] = field(default_factory=list)
    # The rest is in the record only when it holds something.
    rule: str | None = None
    """The `file:line` of the rule that decided."""
    request: ApprovalRequest | None = None
    """The open question of a `pending` call."""
    data: dict[str, Any] = field(default_factory=dict)
    """What a tool reports beyond its output, such as a `session_id`."""
    notes: list[str] = field(default_factory=list)
    """What the model is told besides the output."""
    replacement: str | None = None
    """What a PostToolUse hook has the model read in place of the output."""

    @property
    def model_output(self) -> str:
        from turngate.gate.model_text import describe_result

        return describe_result(self)

    def to_dict(self) -> dict[str, Any]:
        record = {name: _plain(getattr(self, name)) for name in self.__slots__}
        for name in ("rule", "request", "data", "notes", "replacement"):
            if record[name] in (None, [], {}):
                del record[name]
        return record


def _plain(value: object, depth: int = _MOST_DEPTH) -> Any:
    """The value as JSON's own types, whatever a caller passed as input."""
    if isinstance(value, Decision):
        return value.value
    if isinstance(value, Advice):
        return str(value)
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if abs(value) < float("inf") else str(value)  # JSON has no NaN or infinity.
    if isinstance(value, NetworkContext):
        return value._asdict()
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if not depth:
        return "[nested too deeply]"
    if isinstance(value, list | tuple):
        return [_plain(item, depth - 1) for item in value]
    if isinstance(value, Mapping):
        return {str(key): _plain(item, depth - 1) for key, item in value.items()}
    to_dict = getattr(value, "to_dict", None)
    return to_dict() if to_dict else str(value)
