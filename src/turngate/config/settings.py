"""What the layers of configuration add up to."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

from turngate.policy.approval import ApprovalPolicy
from turngate.policy.environment import EnvironmentPolicy
from turngate.policy.limits import Limits
from turngate.policy.profiles import BUILT_IN_PROFILES, Profile, WorkspaceWrite
from turngate.policy.requirements import Requirements
from turngate.rules.ruleset import PrefixRule

HOOK_EVENTS = ("PreToolUse", "PermissionRequest", "PostToolUse")
HOOK_TIMEOUT = 600.0


class HookCommand(NamedTuple):
    event: str
    matcher: str
    command: str
    timeout: float
    source: str
    """The file that configured it."""
    project: str | None = None
    """The folder that `$TURNGATE_PROJECT_DIR` names, and that the command's relative paths were resolved against."""
    anchored: bool = False
    """Whether it runs in `project`. In the turn's folder, a relative path could name some other script."""
    import_folders: tuple[str, ...] = ()
    """The folders of its Python scripts that a sandboxed command cannot put a module in."""
    pins: tuple[tuple[str, str], ...] = ()
    """For a project's hook, each script's path and the fingerprint that it was trusted with."""


class GuardianSettings(NamedTuple):
    base_url: str | None = None
    model: str | None = None
    api_key_env: str | None = None
    timeout: float = 90.0
    strict: bool = False
    policy: str | None = None
    """What the user or the administrator adds to the reviewer's instructions."""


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
    required_rules: tuple[PrefixRule, ...] = ()
    hooks: tuple[HookCommand, ...] = ()
    allow_rules_lift_sandbox: bool = False
    requirements: Requirements = Requirements()
    protected: tuple[str, ...] = ()
    """Files that decide, or that run outside the sandbox, and so must not be writable from inside it."""
    origins: Mapping[str, str] = MappingProxyType({})
    """The `file:line` that set each of `approval`, `profile` and `reviewer`."""
    notices: tuple[str, ...] = ()
