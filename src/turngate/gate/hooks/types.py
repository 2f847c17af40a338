"""What the gate tells the hooks, and what they answer. Cheap to import."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple


class HookCall(NamedTuple):
    session_id: str
    turn_id: str
    call_id: str
    cwd: str
    approval_policy: str
    tool_name: str
    """The name that hooks know the tool by: `Bash` for commands."""
    tool_input: Mapping[str, Any]


class HookRun(NamedTuple):
    """One run of one hook, for events and the audit trail."""

    event: str
    name: str
    status: Literal["completed", "blocked", "failed"]
    message: str | None
    """The reason for a block, the fault of a failure, or what the hook wants the user told."""
    seconds: float


class PreVerdict(NamedTuple):
    block: str | None = None
    updated_input: Mapping[str, Any] | None = None
    """The whole of the new `tool_input`, if a hook changed it."""
    ask: str | None = None
    """Why the call must be approved, even if policy would let it run."""
    context: tuple[str, ...] = ()


class PermissionVerdict(NamedTuple):
    behavior: Literal["allow", "deny"] | None = None
    """None leaves the question to whoever is asked next."""
    message: str | None = None


class PostVerdict(NamedTuple):
    replacement: str | None = None
    """What the model reads instead of the output."""
    context: tuple[str, ...] = ()
