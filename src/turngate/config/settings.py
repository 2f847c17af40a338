"""What the layers of configuration add up to."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

from turngate.policy.approval import ApprovalPolicy
from turngate.policy.environment import EnvironmentPolicy
from turngate.policy.limits import Limits
from turngate.policy.profiles import BUILT_IN_PROFILES, Profile, WorkspaceWrite
from turngate.policy.requirements import Requirements


class HookCommand(NamedTuple):
    event: str
    matcher: str
    command: str
    timeout: float
    source: str
    """The file that configured it."""


class GuardianSettings(NamedTuple):
    base_url: str | None = None
    model: str | None = None
    api_key_env: str | None = None
    timeout: float = 90.0
    strict: bool = False


class Settings(NamedTuple):
    approval: ApprovalPolicy | None = None
    profile: Profile | None = None
    """What the files chose; None leaves it to the default."""
    profiles: Mapping[str, Profile] = MappingProxyType(BUILT_IN_PROFILES)
    workspace_write: WorkspaceWrite = WorkspaceWrite()
    environment: EnvironmentPolicy = EnvironmentPolicy()
    limits: Limits = Limits()
    reviewer: str = "user"
    """`user` or `auto_review`."""
    guardian: GuardianSettings = GuardianSettings()
    rule_files: tuple[tuple[str, str], ...] = ()
    """Each rules file's path, and its text as it was when its trust was checked."""
    hooks: tuple[HookCommand, ...] = ()
    allow_rules_lift_sandbox: bool = False
    requirements: Requirements = Requirements()
    protected: tuple[str, ...] = ()
    """Files that decide, or that run outside the sandbox, and so must not be writable from inside it."""
    origins: Mapping[str, str] = MappingProxyType({})
    """The `file:line` that set each of `approval`, `profile` and `reviewer`."""
    notices: tuple[str, ...] = ()
