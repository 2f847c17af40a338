"""Threads, turns and tool calls."""

from typing import Any, Literal

from msgspec import Struct

from turngate.server.protocol.common import AbsolutePath, ApprovalPolicy, Message, Reviewer, SandboxPolicy

TurnStatus = Literal["inProgress", "completed", "interrupted"]


class Overrides(Message, kw_only=True):
    cwd: str | None = None
    approval_policy: ApprovalPolicy | None = None
    approvals_reviewer: Reviewer | None = None
    permissions: str | None = None
    runtime_workspace_roots: list[AbsolutePath] | None = None


class ThreadStartParams(Overrides):
    sandbox: Literal["read-only", "workspace-write", "danger-full-access"] | None = None
    config: dict[str, Any] | None = None
    model: str | None = None
    model_provider: str | None = None


class Idle(Message, tag="idle"):
    pass


class Active(Message, tag="active"):
    active_flags: list[Literal["waitingOnApproval"]]


class TurnInfo(Message):
    id: str
    status: TurnStatus
    items: tuple[()] = ()


class ThreadInfo(Message):
    id: str
    session_id: str
    cli_version: str
    created_at: int
    updated_at: int
    cwd: str
    model_provider: str
    status: Idle | Active
    ephemeral: bool = True
    preview: str = ""
    project_id: None = None
    source: str = "appServer"
    turns: tuple[()] = ()


class ActiveProfile(Message):
    id: str
    extends: str | None


class Settings(Message):
    cwd: str
    approval_policy: ApprovalPolicy
    approvals_reviewer: Reviewer
    active_permission_profile: ActiveProfile | None
    runtime_workspace_roots: list[str]
    model: str
    model_provider: str


class ThreadStartResult(Settings):
    sandbox: SandboxPolicy
    thread: ThreadInfo


class ThreadSettings(Settings):
    sandbox_policy: SandboxPolicy
    collaboration_mode: dict[str, Any]


class OnThread(Message):
    thread_id: str


class UnsubscribeResult(Message):
    status: Literal["unsubscribed", "notLoaded"]


class ThreadStarted(Message):
    thread: ThreadInfo


class StatusChanged(OnThread):
    status: Idle | Active


class SettingsUpdated(OnThread):
    thread_settings: ThreadSettings


class ThreadWarning(OnThread):
    message: str


class UserInput(Message):
    type: str
    text: str | None = None


class TurnStartParams(Overrides):
    thread_id: str
    input: list[UserInput] = []  # noqa: RUF012
    sandbox_policy: SandboxPolicy | None = None


class TurnStartResult(Message):
    turn: TurnInfo


class TurnEndParams(OnThread):
    turn_id: str | None = None


class TurnChanged(OnThread):
    turn: TurnInfo


class ToolListParams(Message):
    shape: Literal["openai", "openai-chat", "anthropic", "mcp"] = "openai"


class ToolListResult(Message):
    tools: list[dict[str, Any]]


class ToolCallParams(OnThread):
    tool: str
    input: Any
    call_id: str | None = None


class Record(Struct):
    """The library's record of a call, in its own spelling. Members that hold nothing may be left out."""

    tool: str
    call_id: str
    turn_id: str
    input: Any
    approval_policy: ApprovalPolicy
    status: Literal["completed", "denied", "declined", "forbidden", "timed_out", "cancelled", "failed"]
    reason: str | None
    exit_code: int | None
    stdout: str
    stderr: str
    truncated: bool
    denials: list[dict[str, Any]]
    approvals: list[dict[str, Any]]
    attempts: list[dict[str, Any]]
    model_output: str
    rule: str | None = None
    data: dict[str, Any] = {}
    notes: list[str] = []
    replacement: str | None = None
