"""Lays each layer's `config.toml` over those beneath it."""

from turngate.config.document import Node
from turngate.config.spelling import CONFIG_KEYS, check_top_level

# A project must not drop the sandbox by rule, pick who gets an API key, or switch off the user's guards.
_NOT_FOR_PROJECTS = (
    ("allow_rules_lift_sandbox",),
    ("guardian", "base_url"),
    ("guardian", "api_key_env"),
    ("projects",),
    ("hooks", "state"),
    ("features", "hooks"),
    ("features", "codex_hooks"),
)
_PRESET_KEYS = (
    "approval_policy",
    "approvals_reviewer",
    "sandbox_mode",
    "default_permissions",
    "sandbox_workspace_write",
    "shell_environment_policy",
)


def add_layer(merged: Node, config: Node, kind: str, notices: list[str]) -> Node:
    if not config:
        return merged
    check_top_level(config, CONFIG_KEYS)
    for key in _NOT_FOR_PROJECTS if kind == "project" else ():
        if node := config.get(*key):
            notices.append(node.says("is ignored, as a project cannot set it"))
            config = config.without(*key)
    merged = _overlay(merged, config)
    if chosen := config.get("profile"):
        presets = merged.get("profiles")
        preset = presets.get(chosen.choice("entry of [profiles]", list(presets.table())))
        check_top_level(preset, _PRESET_KEYS)
        chosen_keys = {name: node for name, node in preset.table().items() if name in _PRESET_KEYS}
        merged = _overlay(merged, preset._replace(value=chosen_keys))
    return merged


def _overlay(merged: Node, config: Node) -> Node:
    # The two keys answer one question, so a layer that gives either has the last word on it.
    if config.get("sandbox_mode"):
        merged = merged.without("default_permissions")
    return merged.overlaid(config)
