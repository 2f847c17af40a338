"""The three questions that the server asks, and their answers."""

from typing import Any, Literal

from msgspec import Struct

from turngate.server.protocol.common import Message, RequestId
from turngate.server.protocol.items import Change, OnTurn, UnknownAction
from turngate.server.protocol.threads import OnThread


class EntryPath(Message):
    type: str
    path: str | None = None


class FileEntry(Message):
    path: EntryPath
    access: str


class FilePermissions(Message):
    read: list[str] | None = None
    write: list[str] | None = None
    entries: list[FileEntry] | None = None


class NetworkPermissions(Message, omit_defaults=True):
    enabled: bool | None = None
    connect: list[str] | None = None
    publish: list[int] | None = None


class WirePermissions(Message):
    file_system: FilePermissions | None = None
    network: NetworkPermissions | None = None


class HostAmendment(Message):
    host: str
    action: Literal["allow", "deny"]


class PrefixChoice(Struct):
    execpolicy_amendment: list[str]


class HostChoice(Struct):
    network_policy_amendment: HostAmendment


class Amendment(Message, omit_defaults=True):
    """Exactly one of the two is given."""

    accept_with_execpolicy_amendment: PrefixChoice | None = None
    apply_network_policy_amendment: HostChoice | None = None


PlainDecision = Literal["accept", "acceptForSession", "acceptUnsandboxed", "decline", "cancel"]
WireDecision = PlainDecision | Amendment


class NetworkApprovalContext(Message):
    host: str
    protocol: str
    port: int
    address: str | None


class WireDenial(Message):
    op: str
    target: str


class Question(OnTurn):
    item_id: str
    approval_id: str
    started_at_ms: int
    cwd: str
    reason: str | None
    environment_id: str


class ActionQuestion(Question):
    available_decisions: list[WireDecision]
    additional_permissions: WirePermissions | None
    denials: list[WireDenial]
    unsandboxed: bool


class CommandQuestion(ActionQuestion):
    command: str
    command_actions: list[UnknownAction]
    input: dict[str, Any]
    proposed_execpolicy_amendment: list[str] | None
    network_approval_context: NetworkApprovalContext | None
    proposed_network_policy_amendments: list[HostAmendment] | None
    kind: Literal["command"] = "command"


class FileChangeQuestion(ActionQuestion):
    changes: list[Change]
    grant_root: str | None


class PermissionsQuestion(Question):
    permissions: WirePermissions


class DecisionAnswer(Message):
    decision: WireDecision


class PermissionsAnswer(Message):
    permissions: WirePermissions
    scope: Literal["turn", "session"] = "turn"


class RequestResolved(OnThread):
    request_id: RequestId
