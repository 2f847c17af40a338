"""A turn's policy, and how a turn's overrides merge into the session's choices."""

from collections.abc import Mapping
from typing import NamedTuple

from turngate.errors import ConfigError, choose_from
from turngate.policy.approval import ApprovalPolicy
from turngate.policy.paths import is_within
from turngate.policy.profiles import (
    READ_ONLY,
    Entry,
    Profile,
    WorkspaceWrite,
    checked_profile,
    profile_for_mode,
    workspace_profile,
)


class Choices(NamedTuple):
    """What the caller has chosen so far. None leaves a thing to the configuration, and then to the default."""

    cwd: str | None = None
    approval: ApprovalPolicy | None = None
    profile: Profile | None = None
    workspace_roots: tuple[str, ...] | None = None
    reviewer: str | None = None
    own_profile: Profile | None = None
    """The last one chosen that is not built in. A mode that replaces it keeps what it denies."""

    def merged(self, overrides: Choices) -> Choices:
        if overrides.profile and not overrides.profile.is_built_in:
            overrides = overrides._replace(own_profile=overrides.profile)
        return self._replace(**{name: value for name, value in overrides._asdict().items() if value is not None})


class Additions(NamedTuple):
    """The session's options that apply on top of whichever profile a turn has."""

    roots: tuple[str, ...] = ()
    deny: tuple[Entry, ...] = ()
    allow_hosts: tuple[str, ...] = ()
    deny_hosts: tuple[str, ...] = ()


class Turn(NamedTuple):
    turn_id: str
    approval: ApprovalPolicy
    profile: Profile
    cwd: str
    workspace_roots: tuple[str, ...]
    reviewer: str = "user"

    @property
    def confined(self) -> bool:
        return self.profile.kind == "managed"

    @property
    def policy(self) -> tuple[object, ...]:
        """What an answer is bound to: under anything else, the question is asked again."""
        return (self.approval, self.profile, self.workspace_roots)


def choose_profile(
    sandbox: object, permissions: object, profiles: Mapping[str, Profile], options: WorkspaceWrite
) -> Profile | None:
    if sandbox is not None and permissions is not None:
        raise ConfigError("`sandbox` and `permissions` cannot be given together: each names the whole profile")
    if sandbox is not None:
        return profile_for_mode(sandbox, options)
    if permissions is None:
        return None
    if isinstance(permissions, Profile):
        return checked_profile(permissions)
    if not isinstance(permissions, str) or permissions not in profiles:
        raise ConfigError(choose_from("permission profile", permissions, list(profiles)))
    return profiles[permissions]


def default_profile(cwd: str, home: str, options: WorkspaceWrite) -> Profile:
    """Nobody means to hand over their whole home folder merely by standing in it."""
    return READ_ONLY if is_within(home, cwd) else workspace_profile(options)


def with_additions(profile: Profile, additions: Additions) -> Profile:
    network = profile.network
    profile = profile._replace(
        entries=(*profile.entries, *additions.deny),
        network=network._replace(
            allow=(*network.allow, *additions.allow_hosts), deny=(*network.deny, *additions.deny_hosts)
        ),
        workspace_roots=(*profile.workspace_roots, *additions.roots),
    )
    if profile.kind == "managed" or not profile.has_deny:
        return profile
    if profile.kind == "external":
        raise ConfigError("a deny cannot be enforced under `external-sandbox`, where turngate confines nothing")
    # Only a sandbox can enforce a deny, so full access becomes a sandbox that allows everything else.
    return profile._replace(kind="managed", entries=(Entry(":root", "write"), *profile.entries))
