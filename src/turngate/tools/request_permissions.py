"""Lets the model ask once for what several later calls will need."""

from collections.abc import Mapping
from typing import Any

from turngate.errors import InputError, choose_from
from turngate.gate.attempt import SandboxAttempt
from turngate.gate.call import Call
from turngate.gate.inputs import check_keys, object_schema, optional
from turngate.gate.tool import Action, Outcome, Tool
from turngate.policy.approval import Decision
from turngate.policy.decisions import NeedsApproval, Requirement, Skip
from turngate.tools.asked_permissions import PERMISSIONS_SCHEMA, read_permissions

_PROPERTIES = {
    "permissions": PERMISSIONS_SCHEMA,
    "reason": {"type": "string", "description": "One sentence that tells the user why."},
}


class RequestPermissionsTool(Tool):
    name = "request_permissions"
    description = (
        "Ask the user for paths, hosts or sockets beyond the sandbox. "
        "Later calls get what is granted, for this turn or for the session, and stay sandboxed."
    )
    input_schema = object_schema(_PROPERTIES, "permissions")

    def prepare(self, input: Mapping[str, Any], call: Call) -> Action:
        check_keys(input, (*_PROPERTIES, "environment_id", "scope"))
        if (scope := optional(input, "scope", str)) not in (None, "turn", "session"):
            raise InputError(choose_from("scope", scope, ("turn", "session")))
        return PermissionsAction(input, call)


class PermissionsAction(Action):
    """The answer sets the scope: `accept` is for the turn, `accept_for_session` for the session."""

    kind = "permissions"
    escalate_on_failure = False

    def __init__(self, input: Mapping[str, Any], call: Call) -> None:
        self._call = call
        self.reason = optional(input, "reason", str)
        self.permissions = read_permissions(input.get("permissions") or {}, call.turn.cwd)
        if not self.permissions:
            raise InputError("`permissions` names nothing; give `read`, `write`, `connect`, `publish` or `network`")

    def requirement(self) -> Requirement:
        return NeedsApproval(category="request_permissions") if self._call.turn.confined else Skip()

    def run(self, attempt: SandboxAttempt) -> Outcome:
        import json

        call = self._call
        lasting = any(a.decision == Decision.ACCEPT_FOR_SESSION or a.by == "session" for a in call.result.approvals)
        part = next((a.permissions for a in call.result.approvals if a.permissions), self.permissions)
        self.permissions = part
        if lasting:
            call.gate.memory.remember_for_all_calls(call.turn, Decision.ACCEPT_FOR_SESSION, self.permissions)
        else:
            call.gate.memory.grant_for_turn(call.turn, self.permissions)
        granted = {"permissions": self.permissions.to_dict(), "scope": "session" if lasting else "turn"}
        return Outcome(stdout=json.dumps(granted), data=granted)
