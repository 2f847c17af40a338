"""Where calls take place: the configuration, the current turn, and the sandbox that enforces it.

This is all that an attempt with no questions needs, so `turngate sandbox` loads nothing more of the gate.
"""

import os
from collections.abc import Callable, Sequence
from itertools import count
from typing import Any

from turngate.config.load import load_settings
from turngate.errors import ConfigError
from turngate.gate.imports import distrust_writable_folders
from turngate.gate.machine import cache_folders, deny_entries, describe_machine, own_state_folders, with_real_paths
from turngate.gate.options import PathLike, file, folder, folders, ports, strings, switch
from turngate.policy.approval import ON_REQUEST, parse_approval
from turngate.policy.environment import NO_UPDATE_CHECKS, UNATTENDED, command_environment
from turngate.policy.filesystem import expand, project
from turngate.policy.hosts import check_pattern
from turngate.policy.limits import Limits, parse_limits
from turngate.policy.permissions import NO_PERMISSIONS, Permissions
from turngate.policy.profiles import Profile
from turngate.policy.turn import Additions, Choices, Turn, choose_profile, default_profile, with_additions
from turngate.rules.ruleset import NO_RULES
from turngate.sandbox.execution import Execution, OutputListener
from turngate.sandbox.interface import Command, Confinement, Places
from turngate.sandbox.sandbox import Sandbox

_MOST_CONFINEMENTS_KEPT = 64


class Setting:
    def __init__(
        self,
        cwd: PathLike,
        *,
        add_dirs: Sequence[PathLike] = (),
        deny: Sequence[PathLike] = (),
        allow_hosts: Sequence[str] = (),
        allow_git: bool = False,
        publish_ports: Sequence[int] = (),
        config: PathLike | None = None,
        config_overrides: Sequence[str] = (),
        rules: Sequence[PathLike] = (),
        hooks: PathLike | None = None,
        limits: Limits | dict[str, int | None] | None = None,
        private_tmp: bool = True,
        attended: bool = False,
        hidden: Sequence[PathLike] = (),
        **choices: Any,
    ) -> None:
        """`attended` is for commands that a person types at, which keep their pagers and prompts."""
        start = folder("cwd", cwd)
        self.settings = settings = load_settings(
            start,
            config=file("config", config),
            overrides=strings("config_overrides", config_overrides),
            rules=strings("rules", rules),
            hooks=file("hooks", hooks),
        )
        self.rules = NO_RULES
        if settings.rule_files:
            from turngate.rules.starlark_files import load_rules

            self.rules = load_rules(settings.rule_files)
        if settings.required_rules:
            self.rules = self.rules.with_rules(settings.required_rules)
        self.limits = parse_limits(limits, settings.limits)
        private_tmp = switch("private_tmp", private_tmp)
        self.machine = describe_machine(settings.protected, strings("audit", hidden), private_tmp=private_tmp)
        hosts = tuple(map(check_pattern, strings("allow_hosts", allow_hosts)))
        if refusal := settings.requirements.refuses_hosts(hosts):
            raise ConfigError(refusal)
        self._additions = Additions(
            folders("add_dirs", add_dirs),
            tuple(entry for path in strings("deny", deny) for entry in deny_entries(path, start)),
            (*hosts, *self.rules.allow_hosts),
            self.rules.deny_hosts,
        )
        self._allow_git = switch("allow_git", allow_git)
        self._published = Permissions(publish=ports("publish_ports", publish_ports))
        self._turn_numbers = count(1)
        self._confinements: dict[object, Confinement] = {}
        self._choices = Choices()
        self._opening: tuple[Profile | None, Profile] | None = None
        """The profile that was chosen at the start, and the one that came of it."""
        self.start_turn(self.choices(cwd=start, **choices))
        self._opening = (self._choices.profile, self.turn.profile)
        if self._additions.roots and self.turn.profile.mode == "read-only":
            notice = f"the added folders are not writable, as the profile {self.turn.profile.name} writes nowhere"
            self.settings = settings._replace(notices=(*settings.notices, notice))
        quiet = NO_UPDATE_CHECKS if attended else {**NO_UPDATE_CHECKS, **UNATTENDED}
        variables = command_environment(os.environ, settings.environment, quiet)
        home = self.machine.home
        self.sandbox = Sandbox(variables, Places(home, own_state_folders(), cache_folders(home)))

    def choices(
        self,
        *,
        cwd: PathLike | None = None,
        approval: object = None,
        sandbox: object = None,
        permissions: object = None,
        workspace_roots: Sequence[PathLike] | None = None,
        approvals_reviewer: str | None = None,
    ) -> Choices:
        """Check what a caller gave for a session or a turn."""
        reviewer = "auto_review" if approvals_reviewer == "guardian_subagent" else approvals_reviewer
        if reviewer not in (None, "user", "auto_review"):
            raise ConfigError(f"approvals_reviewer must be 'user' or 'auto_review', not {reviewer!r}")
        base = self._choices.cwd or ""
        return Choices(
            None if cwd is None else folder("cwd", cwd, base),
            None if approval is None else parse_approval(approval),
            choose_profile(sandbox, permissions, self.settings.profiles, self.settings.workspace_write),
            None if workspace_roots is None else folders("workspace_roots", workspace_roots, base),
            reviewer,
        )

    def start_turn(
        self, overrides: Choices, turn_id: str | None = None, check: Callable[[Turn], None] | None = None
    ) -> Turn:
        """Overrides stay for later turns. If they are refused, nothing changes."""
        if turn_id is not None and not (isinstance(turn_id, str) and turn_id):
            raise ConfigError(f"turn_id must be a string that is not empty, not {turn_id!r}")
        choices = self._choices.merged(overrides)
        turn = self.turn_for(choices, turn_id or f"t{next(self._turn_numbers)}")
        if check:
            check(turn)
        self._choices, self.turn = choices, turn
        return turn

    def turn_with(self, overrides: Choices) -> Turn:
        """The current turn with overrides that do not stay."""
        return self.turn_for(self._choices.merged(overrides), self.turn.turn_id) if any(overrides) else self.turn

    def turn_for(self, choices: Choices, turn_id: str) -> Turn:
        settings, bounds, cwd = self.settings, self.settings.requirements, choices.cwd
        assert cwd is not None
        approval = choices.approval or settings.approval or ON_REQUEST
        profile = choices.profile or settings.profile
        profile = profile or default_profile(cwd, self.machine.home, settings.workspace_write)
        profile = bounds.bound_profile(profile, chosen=bool(choices.profile))
        roots = (cwd,) if choices.workspace_roots is None else choices.workspace_roots
        if profile.is_built_in:
            profile = self._keeping_denials(profile, choices, roots)
        profile = bounds.narrow(with_additions(profile, self._additions))
        added = [
            os.path.realpath(path) for root in profile.workspace_roots for path in expand(root, roots, self.machine)
        ]
        roots = tuple(dict.fromkeys((*roots, *added)))
        return Turn(
            turn_id,
            bounds.bound_approval(approval, chosen=bool(choices.approval)),
            with_real_paths(profile, roots, self.machine),
            cwd,
            roots,
            bounds.bound_reviewer(choices.reviewer or settings.reviewer, chosen=bool(choices.reviewer)),
        )

    def _keeping_denials(self, built_in: Profile, choices: Choices, roots: tuple[str, ...]) -> Profile:
        """A mode says nothing of what the user denied, so it lifts none of that."""
        replaced = [choices.own_profile, self.settings.profile]
        if self._opening and choices.profile != self._opening[0]:
            replaced.append(self._opening[1])  # It has the denials of the session's options.
            roots = (*roots, *self._additions.roots)
        if not (denying := [own for own in replaced if own and own.has_deny and own != built_in]):
            return built_in
        from turngate.gate.kept_denials import keeping_denials

        return keeping_denials(built_in, denying, roots)

    def start_command(self, command: Command, turn: Turn, on_output: OutputListener | None) -> Execution:
        """One attempt that reports no denials."""
        confinement = self.confinement(turn, self.standing_grant(turn))
        return self.sandbox.start(confinement, command._replace(limits=self.limits, explain=False), on_output=on_output)

    def origin_of(self, choice: str) -> str:
        """Who chose the `approval`, `profile` or `reviewer`: a `file:line`, `option` or `default`."""
        return "option" if getattr(self._choices, choice) else self.settings.origins.get(choice, "default")

    def standing_grant(self, turn: Turn) -> Permissions:
        """What the session's options grant."""
        if not self._allow_git or turn.profile.mode != "workspace-write":
            return self._published or NO_PERMISSIONS
        from turngate.sandbox.git import git_grant

        return self._published | Permissions(write=git_grant(turn.workspace_roots, self.machine.home))

    def confinement(self, turn: Turn, grant: Permissions) -> Confinement | None:
        if not turn.confined:
            return None
        key = (turn.profile, turn.workspace_roots, turn.cwd, grant.key())
        if (confinement := self._confinements.get(key)) is None:
            network = turn.profile.network
            confinement = Confinement(
                project(turn.profile, turn.workspace_roots, self.machine, grant),
                network._replace(open=network.open or grant.network),
                (*turn.workspace_roots, turn.cwd)[0],
                tuple(grant.connect),
                tuple(grant.publish),
            )
            distrust_writable_folders(confinement.files.table())
            if len(self._confinements) >= _MOST_CONFINEMENTS_KEPT:
                self._confinements = {}
            self._confinements[key] = confinement
        return confinement


def describe_timeout(command: Command) -> str:
    return f"it ran longer than {command.timeout:g} second{'' if command.timeout == 1 else 's'} and was ended"
