"""Tells a key that is none of turngate's business from a permission key that is misspelt or misplaced."""

import re
from collections.abc import Sequence

from turngate.config.document import Node
from turngate.errors import choose_from

CONFIG_KEYS = (
    "approval_policy",
    "approvals_reviewer",
    "sandbox_mode",
    "sandbox_workspace_write",
    "default_permissions",
    "permissions",
    "shell_environment_policy",
    "allow_rules_lift_sandbox",
    "auto_review",
    "guardian",
    "hooks",
    "limits",
    "profile",
    "profiles",
    "projects",
)
REQUIREMENT_KEYS = (
    "allowed_approval_policies",
    "allowed_approvals_reviewers",
    "allowed_sandbox_modes",
    "allowed_permission_profiles",
    "allow_managed_hooks_only",
    "default_permissions",
    "permissions",
    "experimental_network",
    "rules",
    "hooks",
    "guardian_policy_config",
    "guardian_extra_policy",
)

_HOMES = {
    **dict.fromkeys(("writable_roots", "network_access"), "[sandbox_workspace_write]"),
    **dict.fromkeys(("exclude_tmpdir_env_var", "exclude_slash_tmp"), "[sandbox_workspace_write]"),
    **dict.fromkeys(("inherit", "include_only", "ignore_default_excludes"), "[shell_environment_policy]"),
    **dict.fromkeys(("filesystem", "workspace_roots", "network"), "[permissions.NAME] of config.toml"),
    **dict.fromkeys(("domains", "allowed_domains", "denied_domains"), "a profile's network table"),
    "deny_read": "[permissions.filesystem] of requirements.toml",
    "prefix_rules": "[rules] of requirements.toml",
    **dict.fromkeys(REQUIREMENT_KEYS, "the administrator's requirements.toml"),
    **dict.fromkeys(("approval_policy", "sandbox_mode", "approvals_reviewer", "limits"), "config.toml"),
    **dict.fromkeys(("sandbox_workspace_write", "shell_environment_policy", "guardian"), "config.toml"),
}
_PERMISSION_WORD = re.compile("sandbox|approval|permission|guardian|hook")
# Codex's own keys that only look like permission keys.
_UNRELATED = ("include_permissions_instructions", "experimental_use_profile")
# In TOML, a key written below a `[table]` line belongs to that table, which is an easy way to lose one.
_TOP_LEVEL_ONLY = ("approval_policy", "sandbox_mode", "default_permissions", *REQUIREMENT_KEYS[:5])


def check_top_level(root: Node, known: Sequence[str]) -> None:
    for name, node in root.table().items():
        if name not in known and name not in _UNRELATED:
            _check_foreign(name, node, known)
        if name not in known or name in ("auto_review", "shell_environment_policy"):
            _check_not_swallowed(node)


def check_near_misses(table: Node, known: Sequence[str]) -> None:
    """For a table in which Codex has other keys too."""
    for name, node in table.table().items():
        if name not in known:
            _check_foreign(name, node, known)


def _check_foreign(name: str, node: Node, known: Sequence[str]) -> None:
    if name in _HOMES:
        raise node.error(f"belongs in {_HOMES[name]}")
    from difflib import get_close_matches

    plain = re.sub(r"(?<=[a-z])(?=[A-Z])|[-. ]", "_", name.strip()).lower()
    if nearest := get_close_matches(plain, known, n=1, cutoff=0.8):
        raise node.error(choose_from("key", name, nearest) if name.islower() else f"did you mean {nearest[0]!r}?")
    if _PERMISSION_WORD.search(plain):
        nearest = get_close_matches(plain, known, n=1, cutoff=0)
        raise node.error(f"is not a permission key that turngate supports; the nearest is {nearest[0]!r}")


def _check_not_swallowed(node: Node) -> None:
    if isinstance(node.value, list):
        for item in node.items():
            _check_not_swallowed(item)
    elif isinstance(node.value, dict):
        for name, child in node.table().items():
            if name in _TOP_LEVEL_ONLY:
                raise child.error(f"has no effect inside [{node.name}]; move it above the file's first [table] line")
            _check_not_swallowed(child)
