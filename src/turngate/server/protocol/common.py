"""Envelopes, the handshake, and the policy objects that several methods take."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

RequestId = int | str
Count = Annotated[int, Meta(ge=0, le=(1 << 63) - 1)]
AbsolutePath = Annotated[str, Meta(pattern=r"^/[^\x00]*$")]


class Message(Struct, rename="camel"):
    pass


class Empty(Message):
    pass


class Error(Message):
    code: int
    message: str


class ClientInfo(Message):
    name: str
    version: str
    title: str | None = None


class Capabilities(Message):
    experimental_api: bool = False
    opt_out_notification_methods: list[str] | None = None


class InitializeParams(Message):
    client_info: ClientInfo
    capabilities: Capabilities | None = None


class InitializeResult(Message):
    user_agent: str
    codex_home: str
    platform_family: str
    platform_os: str


class ConfigWarning(Message):
    summary: str


class Switches(Struct):
    sandbox_approval: bool
    rules: bool
    mcp_elicitations: bool
    skill_approval: bool = False
    request_permissions: bool = False


class Granular(Message):
    granular: Switches


ApprovalPolicy = Literal["untrusted", "on-failure", "on-request", "never"] | Granular
Reviewer = Literal["user", "auto_review", "guardian_subagent"]


class ReadOnly(Message, tag="readOnly"):
    network_access: bool = False


class WorkspaceWritePolicy(Message, tag="workspaceWrite"):
    writable_roots: list[AbsolutePath] = []
    network_access: bool = False
    exclude_tmpdir_env_var: bool = False
    exclude_slash_tmp: bool = False


class DangerFullAccess(Message, tag="dangerFullAccess"):
    pass


class ExternalSandbox(Message, tag="externalSandbox"):
    network_access: Literal["restricted", "enabled"] = "restricted"


SandboxPolicy = ReadOnly | WorkspaceWritePolicy | DangerFullAccess | ExternalSandbox


class ProfileListParams(Message):
    cwd: str | None = None
    cursor: str | None = None
    limit: Count | None = None


class ProfileSummary(Message):
    id: str
    description: str | None
    allowed: bool


class ProfileListResult(Message):
    data: list[ProfileSummary]
    next_cursor: str | None
