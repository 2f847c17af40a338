"""The gate's questions in the wire's words, and the wire's answers in the gate's. Nothing here has an effect."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec

from turngate import ApprovalRequest, Decision, NetworkContext, Permissions
from turngate.server.items import describe_changes, describe_command
from turngate.server.lines import UNREADABLE, describe
from turngate.server.protocol import approvals as wire

Answer = Decision | tuple[Decision, Permissions]


class HostDenied(NamedTuple):
    """A no that is to last."""

    host: str


_PLAIN: dict[wire.PlainDecision, Decision] = {
    "accept": Decision.ACCEPT,
    "acceptForSession": Decision.ACCEPT_FOR_SESSION,
    "acceptUnsandboxed": Decision.ACCEPT_UNSANDBOXED,
    "decline": Decision.DECLINE,
    "cancel": Decision.CANCEL,
}
_SPELLED = {decision: word for word, decision in _PLAIN.items()}


def question_for(request: ApprovalRequest, thread_id: str, now_ms: int) -> tuple[str, wire.Question]:
    fields: dict[str, Any] = {
        "thread_id": thread_id,
        "turn_id": request.turn_id,
        "item_id": request.call_id,
        "approval_id": request.approval_id,
        "started_at_ms": now_ms,
        "cwd": request.cwd,
        "reason": request.reason,
        "environment_id": "local",
    }
    asked = _spell_permissions(request.additional_permissions)
    if request.kind == "permissions":
        return "item/permissions/requestApproval", wire.PermissionsQuestion(**fields, permissions=asked)
    fields |= {
        "available_decisions": _offered(request),
        "additional_permissions": asked if request.additional_permissions else None,
        "denials": [wire.WireDenial(denial.op, denial.target) for denial in request.denials],
        "unsandboxed": request.unsandboxed,
    }
    if request.kind == "patch":
        changes = describe_changes(request.changes)
        question = wire.FileChangeQuestion(**fields, changes=changes, grant_root=request.grant_root)
        return "item/fileChange/requestApproval", question
    command, actions = describe_command(request.command)
    context = request.network_context
    return "item/commandExecution/requestApproval", wire.CommandQuestion(
        **fields,
        command=command,
        command_actions=actions,
        input=request.input,
        proposed_execpolicy_amendment=request.proposed_rule,
        network_approval_context=_spell_context(context) if context else None,
        proposed_network_policy_amendments=[amendment] if (amendment := _host_amendment(request)) else None,
    )


def read_answer(request: ApprovalRequest, result: bytes | msgspec.Raw) -> Answer | HostDenied:
    """Raises ValueError for a result that is no answer."""
    try:
        if request.kind == "permissions":
            return _read_grant(request, msgspec.json.decode(result, type=wire.PermissionsAnswer))
        decision = msgspec.json.decode(result, type=wire.DecisionAnswer).decision
    except UNREADABLE as error:
        raise ValueError(f"the client's answer cannot be read: {describe(error)}") from None
    return _PLAIN[decision] if isinstance(decision, str) else _read_amendment(request, decision)


def _spell_context(context: NetworkContext) -> wire.NetworkApprovalContext:
    # Codex has no other name for a plain TCP stream.
    protocol = context.protocol if context.protocol in ("http", "https") else "socks5Tcp"
    return wire.NetworkApprovalContext(context.host, protocol, context.port, context.address)


def _host_amendment(request: ApprovalRequest) -> wire.HostAmendment | None:
    context = request.network_context
    return wire.HostAmendment(context.host, "allow") if context and request.kind == "network" else None


def _offered(request: ApprovalRequest) -> list[wire.WireDecision]:
    spelled: dict[Decision, wire.WireDecision] = {**_SPELLED}
    if amendment := _host_amendment(request):
        spelled[Decision.ACCEPT_ALWAYS] = wire.Amendment(None, wire.HostChoice(amendment))
    elif request.proposed_rule:
        spelled[Decision.ACCEPT_ALWAYS] = wire.Amendment(wire.PrefixChoice(request.proposed_rule))
    return [spelled[decision] for decision in request.available_decisions if decision in spelled]


def _read_amendment(request: ApprovalRequest, amendment: wire.Amendment) -> Decision | HostDenied:
    by_prefix, by_host = amendment.accept_with_execpolicy_amendment, amendment.apply_network_policy_amendment
    if by_prefix and not by_host:
        # Only the proposed prefix can be saved, so the client's own must cover it. Otherwise its yes is for once.
        prefix = by_prefix.execpolicy_amendment
        covers = prefix and (request.proposed_rule or [])[: len(prefix)] == prefix
        return Decision.ACCEPT_ALWAYS if covers else Decision.ACCEPT
    if by_host and not by_prefix:
        chosen, context = by_host.network_policy_amendment, request.network_context
        if context and chosen.host.lower() == context.host.lower():
            return HostDenied(context.host) if chosen.action == "deny" else Decision.ACCEPT_ALWAYS
        raise ValueError(f"the client answered for {chosen.host!r}, which the question was not about")
    raise ValueError("the client's answer must hold exactly one amendment")


def _spell_permissions(asked: Permissions) -> wire.WirePermissions:
    kinds = {"read": asked.read, "write": asked.write}
    entries = [wire.FileEntry(wire.EntryPath("path", path), kind) for kind, paths in kinds.items() for path in paths]
    network = wire.NetworkPermissions(asked.network or None, asked.connect or None, asked.publish or None)
    return wire.WirePermissions(
        wire.FilePermissions(asked.read or None, asked.write or None, entries) if entries else None,
        network if asked.network or asked.connect or asked.publish else None,
    )


def _read_grant(request: ApprovalRequest, answer: wire.PermissionsAnswer) -> Answer:
    asked = request.additional_permissions
    files = answer.permissions.file_system or wire.FilePermissions()
    network = answer.permissions.network or wire.NetworkPermissions()
    if any(entry.access not in ("read", "write") for entry in files.entries or ()):
        raise ValueError("a grant cannot close a part of itself; name only what is granted")

    def given(kind: str, listed: list[str] | None) -> list[str]:
        paths = [*(listed or ()), *(entry.path.path for entry in files.entries or () if entry.access == kind)]
        return [os.path.realpath(path) for path in paths if path and path.startswith("/") and "\0" not in path]

    read, write = given("read", files.read), given("write", files.write)
    granted = Permissions(
        sorted({*_overlap(asked.read, [*read, *write]), *_overlap(asked.write, read)}),
        _overlap(asked.write, write),
        # The whole network covers a host, but not a socket of this machine.
        [to for to in asked.connect if to in (network.connect or ()) or (network.enabled and not to.startswith("/"))],
        [port for port in asked.publish if port in (network.publish or ())],
        asked.network and bool(network.enabled),
    )
    if not granted:
        return Decision.DECLINE
    decision = Decision.ACCEPT_FOR_SESSION if answer.scope == "session" else Decision.ACCEPT
    return decision if granted.covers(asked) else (decision, granted)


def _overlap(asked: Sequence[str], given: Sequence[str]) -> list[str]:
    """Of each two paths where one holds the other, the inner."""
    pairs = ((one, other) for one in asked for other in given)
    return sorted({max(pair, key=len) for pair in pairs if os.path.commonpath(pair) in pair})
