"""Gathers the hooks of all layers, in the order in which they run."""

import os
from collections.abc import Mapping, Sequence

from turngate.config.document import Node
from turngate.config.hook_files import hooks_table, read_hooks
from turngate.config.hook_scripts import place_hook
from turngate.config.layers import Layer
from turngate.config.settings import HookCommand
from turngate.errors import ConfigError


def gather_hooks(
    cwd: str,
    layers: Sequence[tuple[Layer, Node]],
    required: Node,
    merged: Node,
    pins: Mapping[str, tuple[tuple[str, str], ...]],
    notices: list[str],
) -> tuple[list[HookCommand], list[str]]:
    """The hooks, and the scripts that they name. `pins` are those of each project, by its root."""
    placed = [place_hook(hook, cwd) for _, hook in read_hooks(required.get("hooks"), notices)]
    for layer, config in layers:
        for table in (hooks_table(layer.hooks), config.get("hooks")):
            for key, hook in read_hooks(table, notices):
                if layer.kind != "system" and _is_off(key, hook, layer, required, merged, notices):
                    continue
                if layer.kind == "project" and layer.folder:
                    root = os.path.dirname(layer.folder)
                    hook, scripts = place_hook(hook, root)
                    placed.append((hook._replace(anchored=True, pins=pins[root]), scripts))
                else:
                    placed.append(place_hook(hook, cwd))
    # One file may come in twice, as the user's and by name.
    return list(dict.fromkeys(hook for hook, _ in placed)), [path for _, scripts in placed for path in scripts]


def _is_off(key: str, hook: HookCommand, layer: Layer, required: Node, merged: Node, notices: list[str]) -> bool:
    asked_for = layer.kind == "given" and layer.hooks is not None and hook.source == layer.hooks.path
    if (only_managed := required.get("allow_managed_hooks_only")).flag():
        message = only_managed.says(f"the hooks of {hook.source} cannot run")
        if asked_for:
            raise ConfigError(message)
        notices.append(message)
        return True
    feature = merged.get("features", "hooks") or merged.get("features", "codex_hooks")
    if not (asked_for or feature.flag(default=True)):
        notices.append(feature.says(f"is false, so the hooks of {hook.source} do not run"))
        return True
    return not merged.get("hooks", "state", key, "enabled").flag(default=True)
