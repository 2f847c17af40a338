"""What the tools that run a command share: its input, its requirement and how its answers are remembered."""

import os
import re
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from turngate.errors import InputError, choose_from
from turngate.gate.call import Call
from turngate.gate.inputs import optional, system_texts, variables, working_folder
from turngate.gate.tool import Action
from turngate.policy.access import CACHE, PRIVATE
from turngate.policy.decisions import Requirement, command_requirement
from turngate.policy.paths import is_within, lineage
from turngate.policy.permissions import NO_PERMISSIONS, Permissions
from turngate.rules.judge import judge
from turngate.tools.asked_permissions import PERMISSIONS_SCHEMA, read_permissions

_ESCALATIONS = ("use_default", "with_additional_permissions", "require_escalated")
_GIT_STEPS_THAT_STAY = ("worktree", "checkout", "switch", "branch")
_PLAIN_WORDS = re.compile(r"[\w ./:,@%+-]*", re.ASCII)

COMMAND_PROPERTIES = {
    "workdir": {"type": "string", "description": "The folder to run in. Defaults to the working folder."},
    "env": {"type": "object", "additionalProperties": {"type": "string"}, "description": "Variables to set."},
    "sandbox_permissions": {
        "type": "string",
        "enum": list(_ESCALATIONS),
        "description": "Leave out unless the sandbox is known to block the command. with_additional_permissions "
        "asks the user for what additional_permissions lists; require_escalated asks for no sandbox at all.",
    },
    "additional_permissions": PERMISSIONS_SCHEMA,
    "justification": {"type": "string", "description": "One sentence that tells the user why more is needed."},
    "prefix_rule": {
        "type": "array",
        "items": {"type": "string"},
        "description": 'The command prefix that an "always" answer should cover, such as ["npm", "test"].',
    },
}


class CommandAction(Action):
    command: str | list[str]
    cwd: str

    def __init__(self, command: str | list[str], input: Mapping[str, Any], call: Call) -> None:
        self.call = call
        self.command = command
        self.cwd = working_folder(input.get("workdir"), call.turn.cwd)
        self.env = variables(input.get("env"))
        self.reason = optional(input, "justification", str)
        prefix_rule = input.get("prefix_rule")
        self._prefix_rule = None if prefix_rule is None else system_texts("`prefix_rule`", prefix_rule)
        self._read_escalation(input)
        if "git" in (text := str(command)) and any(map(text.__contains__, _GIT_STEPS_THAT_STAY)):
            self._ask_ahead_for_git()

    def requirement(self) -> Requirement:
        turn, gate = self.call.turn, self.call.gate
        want_read_only = turn.approval.name == "untrusted"
        verdict = judge(
            self.command,
            gate.rules,
            env=self._named_variables(),
            want_read_only=want_read_only,
            is_trusted_program=self._is_trusted_program,
            starts_elsewhere=want_read_only and not self._starts_in_a_roots_repository(),
        )
        return command_requirement(
            turn.approval,
            verdict,
            confined=turn.confined,
            escalates=self.unsandboxed or bool(self.permissions),
            allow_lifts_sandbox=gate.settings.allow_rules_lift_sandbox,
        )

    def approval_keys(self) -> Sequence[Hashable]:
        command = self.command
        if isinstance(command, str) and _PLAIN_WORDS.fullmatch(command):
            command = command.split()
        words = command if isinstance(command, str) else tuple(command)
        return [
            (words, self.cwd, frozenset(self.env.items()), self.unsandboxed, self.permissions.key(), self.variant())
        ]

    def variant(self) -> Hashable:
        """Whatever else makes two runs of one command differ."""
        return None

    def proposed_prefix(self) -> Sequence[str] | None:
        from turngate.rules.prefix import propose_prefix

        prefix = propose_prefix(self.command, self._prefix_rule)
        return prefix if prefix and self.matches_prefix(prefix) else None

    def family(self) -> Sequence[str] | None:
        # Each commit has its own message, and each switch its own branch, but they all need the same grant.
        prefix = self.proposed_prefix() or ()
        return prefix[:2] if len(prefix) > 1 and prefix[0] == "git" and prefix[1].isalpha() else None

    def matches_prefix(self, prefix: Sequence[str]) -> bool:
        from turngate.rules.prefix import matches_prefix
        from turngate.tools.folders import commands_in_folders

        variables = self._named_variables()
        if not matches_prefix(self.command, tuple(prefix), variables, is_trusted_program=self._is_trusted_program):
            return False
        # `make test` in another folder is another program, and the answer was for this workspace.
        workspace = (self.call.turn.cwd, *self.call.turn.workspace_roots)
        folders = {folder for _, folder in commands_in_folders(self.command, self.cwd)}
        return all(folder and any(is_within(folder, root) for root in workspace) for folder in folders)

    def _starts_in_a_roots_repository(self) -> bool:
        """Git looks upwards for a work tree or a bare repository, and one below a root can be a command's making."""
        for folder in lineage(os.path.realpath(self.cwd)):
            if folder == self.call.turn.cwd or folder in self.call.turn.workspace_roots:
                return True
            if os.path.lexists(f"{folder}/.git") or os.path.lexists(f"{folder}/HEAD"):
                return False
        return False

    def _named_variables(self) -> dict[str, str]:
        return {name: value or "" for name, value in self.env.items()}

    def _is_trusted_program(self, word: str) -> bool:
        """Whether the word names no program that a sandboxed command could have put there."""
        gate = self.call.gate
        confinement = gate.confinement(self.call.turn, self.call.standing_grant())
        if confinement is None:
            return False
        table = confinement.files.table()
        for folder in [""] if "/" in word else gate.sandbox.variables.get("PATH", os.defpath).split(":"):
            path = os.path.normpath(os.path.join(self.cwd, folder, word))
            # The sandbox has its own copy of these places, which cannot be seen from here.
            if table.access(path) == PRIVATE or (
                table.access(path) == CACHE and gate.sandbox.has_cached(path, confinement)
            ):
                return False
            if os.path.isfile(path) and os.access(path, os.X_OK):
                return not (table.can_write(path) or table.can_write(os.path.realpath(path)))
        return "/" not in word

    def _ask_ahead_for_git(self) -> None:
        from turngate.tools.git_ahead import paths_to_ask_for

        if self.permissions or self.unsandboxed or not self.call.turn.approval.may_ask("sandbox_approval"):
            return
        if paths := paths_to_ask_for(self.command, self.cwd, self.call):
            self.permissions = Permissions(write=paths)
            self.reason = self.reason or "git would be blocked halfway, and could not run again"

    def _read_escalation(self, input: Mapping[str, Any]) -> None:
        mode = optional(input, "sandbox_permissions", str)
        asked = input.get("additional_permissions")
        if mode is None and asked is None:
            return
        if mode is not None and mode not in _ESCALATIONS:
            raise InputError(choose_from("sandbox_permissions", mode, _ESCALATIONS))
        self.permissions = NO_PERMISSIONS if asked is None else read_permissions(asked, self.cwd)
        self.unsandboxed = mode == "require_escalated"
        if mode == "with_additional_permissions" and not self.permissions:
            raise InputError("`with_additional_permissions` needs `additional_permissions` that name something")
        if self.unsandboxed and self.permissions:
            raise InputError("`require_escalated` and `additional_permissions` cannot be given together")
        if self.permissions and self.call.standing_grant().covers(self.permissions):
            self.permissions = NO_PERMISSIONS


def bash_payload(
    command: str | list[str], input: Mapping[str, Any], shown: Sequence[str]
) -> tuple[str, Mapping[str, Any]]:
    """A command as hooks see it, with those of the `shown` inputs that were given."""
    import shlex

    more = {key: input[key] for key in shown if isinstance(input.get(key), str | dict)}
    return "Bash", {"command": command if isinstance(command, str) else shlex.join(command), **more}
