"""What a tool gives the gate. The built-in tools and a user's own are written against this alone."""

# Or `inspect.signature` would evaluate the names that are imported only for types.
from __future__ import annotations

from collections.abc import Generator, Hashable, Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple

from turngate.gate.records import ApprovalRequest, RequestKind, Status
from turngate.policy.decisions import Requirement
from turngate.policy.denials import Refusal
from turngate.policy.permissions import NO_PERMISSIONS, Permissions

if TYPE_CHECKING:
    from turngate.gate.attempt import SandboxAttempt
    from turngate.gate.call import Call
    from turngate.gate.records import Approval

type Steps[T] = Generator[ApprovalRequest, Approval, T]
"""Work that may stop for the user's answer. It is a generator so that `defer` can put it aside and resume it."""


class Outcome(NamedTuple):
    """What one attempt came to."""

    exit_code: int | None = 0
    """None for a command that is still running. A non-zero one with refusals leads to the retry question."""
    stdout: str = ""
    stderr: str = ""
    truncated: bool = False
    refusals: Sequence[Refusal] = ()
    status: Status = "completed"
    """`completed`, or else `failed`, `timed_out` or `cancelled`, with a reason."""
    reason: str | None = None
    notes: Sequence[str] = ()
    data: Mapping[str, Any] = MappingProxyType({})


class Action:
    """One call of a tool, with its input checked. Subclass it and write `run`; the rest has defaults."""

    kind: RequestKind = "command"
    command: str | list[str] | None = None
    """What a question shows as the thing to be done."""
    cwd: str | None = None
    reason: str | None = None
    """The model's own words for why it asks."""
    permissions: Permissions = NO_PERMISSIONS
    """What it asks for beyond the turn's sandbox. Anything new here is always a question."""
    unsandboxed: bool = False
    ask_every_time: bool = False
    """Whether its question can only be answered for this once."""
    escalate_on_failure: bool = True
    """Whether a denial may lead to a question and another attempt."""
    changes: dict[str, dict[str, Any]] | None = None
    grant_root: str | None = None

    def requirement(self) -> Requirement | None:
        """None takes the default for the turn's policy."""
        return None

    def approval_keys(self) -> Sequence[Hashable]:
        """`accept_for_session` remembers each key, and a later call passes if all of its keys are remembered.

        With none, the key is the call's whole input.
        """
        return ()

    def proposed_prefix(self) -> Sequence[str] | None:
        """The prefix that `accept_always` saves an answer for. With None, that answer is not offered."""
        return None

    def family(self) -> Sequence[str] | None:
        """A prefix of other calls that need the same grant, such as `git commit`, for a lasting grant to cover."""
        return None

    def matches_prefix(self, prefix: Sequence[str]) -> bool:
        return False

    def run(self, attempt: SandboxAttempt) -> Outcome | Steps[Outcome]:
        """Do it, with every side effect inside `attempt`. Raise InputError for what the model got wrong."""
        raise NotImplementedError


NO_ACTION = Action()


class Tool:
    """A tool runtime. Subclass it, name it, and write `prepare`."""

    name: str
    description: str = ""
    input_schema: Mapping[str, Any] = MappingProxyType({"type": "object", "properties": {}})

    def prepare(self, input: Mapping[str, Any], call: Call) -> Action:
        """Check the input and say what would be done, with no side effect. Raise InputError if it is bad."""
        raise NotImplementedError

    def hook_payload(self, input: Mapping[str, Any]) -> tuple[str, Mapping[str, Any]]:
        """The `tool_name` and `tool_input` that hooks see."""
        return self.name, input

    def rewritten(self, input: Mapping[str, Any], updated: Mapping[str, Any]) -> Mapping[str, Any]:
        """The input after a PreToolUse hook replaced `tool_input` with `updated`."""
        return updated

    def close(self) -> None:
        """The session is closing."""
