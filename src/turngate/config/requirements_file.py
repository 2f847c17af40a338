"""Reads the administrator's `requirements.toml`."""

import os
from collections.abc import Mapping

from turngate.config.document import Node
from turngate.config.network import read_host_bounds
from turngate.config.options import read_approval, read_reviewer
from turngate.config.places import home
from turngate.config.profiles import absolute_path, named_profile, path_entry
from turngate.errors import choose_from
from turngate.policy.approval import CATEGORIES, ApprovalPolicy
from turngate.policy.profiles import READ_ONLY, SANDBOX_MODES, Entry, Profile
from turngate.policy.requirements import Requirements
from turngate.rules.ruleset import PrefixRule


def required_profile_tables(root: Node) -> dict[str, Node]:
    return root.get("permissions").without("filesystem").table()


def read_requirements(root: Node, profiles: Mapping[str, Profile]) -> Requirements:
    """`profiles` are those that the administrator defined: an allowed name must not mean what a user makes of it."""
    if not root:
        return Requirements()
    modes = root.get("allowed_sandbox_modes")
    default = root.get("default_permissions")
    requirements = Requirements(
        root.file.path,
        tuple(map(_read_allowed_approval, _choices(root.get("allowed_approval_policies")))) or None,
        tuple(map(read_reviewer, _choices(root.get("allowed_approvals_reviewers")))) or None,
        tuple(mode.choice("sandbox mode", SANDBOX_MODES) for mode in _choices(modes)) or None,
        _read_allowed_profiles(root.get("allowed_permission_profiles"), profiles),
        named_profile(default, profiles) if default else READ_ONLY,
        _read_denies(root.get("permissions", "filesystem")),
        read_host_bounds(root.get("experimental_network")),
        root.get("allow_managed_hooks_only").flag(),
        home(),
    )
    if requirements.modes and READ_ONLY.mode not in requirements.modes:
        raise modes.error("must include 'read-only', which a disallowed mode falls back to")
    if refusal := requirements.refuses_profile(requirements.fallback):
        raise default.error(f"must name an allowed profile, for a disallowed choice to fall back to ({refusal})")
    return requirements


def read_required_rules(root: Node) -> tuple[PrefixRule, ...]:
    root.get("rules").table(("prefix_rules",))
    return tuple(_read_rule(rule) for rule in root.get("rules", "prefix_rules").items())


def _choices(node: Node) -> list[Node]:
    if node and not node.items():
        raise node.error("must not be empty; to allow anything, leave it out")
    return node.items()


def _read_allowed_approval(node: Node) -> ApprovalPolicy:
    return ApprovalPolicy("granular", frozenset(CATEGORIES)) if node.value == "granular" else read_approval(node)


def _read_allowed_profiles(table: Node, profiles: Mapping[str, Profile]) -> tuple[Profile, ...] | None:
    names = [name for name, node in table.table().items() if node.flag()]
    for name in names:
        if name not in profiles:
            hint = choose_from("permission profile", name, list(profiles))
            raise table.get(name).error(f"must be built in, or defined here or in the system's config.toml: {hint}")
    return tuple(profiles[name] for name in names) if table else None


def _read_denies(filesystem: Node) -> tuple[Entry, ...]:
    filesystem.table(("deny_read",))
    denies = []
    for node in filesystem.get("deny_read").items():
        path = node.text()
        if not path.startswith(("/", "~", "./", "../")):
            raise node.error("must be absolute, or start with ~/ or (for this file's folder) ./")
        entry = path_entry(node, absolute_path(node, path), "deny")
        # A pattern beats every entry, so no workspace or writable folder beneath it can reopen the path.
        entry = entry._replace(glob=entry.path != "/")
        # Grants and profiles may spell the path with its links or without.
        denies += [entry, entry._replace(path=os.path.realpath(entry.path))]
    return tuple(dict.fromkeys(denies))


def _read_rule(rule: Node) -> PrefixRule:
    rule.table(("pattern", "decision", "justification"))
    decision = rule.get("decision")
    if decision.value == "allow":
        raise decision.error("requirements only restrict: use 'prompt' or 'forbidden'")
    forbidden = decision.choice("decision", ("prompt", "forbidden")) == "forbidden"
    pattern = tuple(_read_position(position) for position in rule.get("pattern").items())
    if not pattern:
        raise rule.get("pattern").error('must hold at least one position, such as { token = "git" }')
    return PrefixRule(
        pattern, "forbidden" if forbidden else "prompt", rule.get("justification").optional_text(), rule.origin
    )


def _read_position(position: Node) -> tuple[str, ...]:
    if len(position.table(("token", "any_of"))) != 1:
        raise position.error("needs either token or any_of")
    words = (token.text(),) if (token := position.get("token")) else position.get("any_of").texts()
    if not words or not all(word.strip() for word in words):
        raise position.error("must not be empty")
    return words
