"""Adds the layers up to settings, within the administrator's requirements."""

import os
from collections.abc import Callable, Mapping, Sequence

from turngate.config import options
from turngate.config.document import NOTHING, Node, parse_toml
from turngate.config.layers import Layer
from turngate.config.load import PROJECT_FOLDER
from turngate.config.merge import add_layer
from turngate.config.network import check_proxy_feature
from turngate.config.profiles import named_profile, read_profiles
from turngate.config.requirements_file import read_required_rules, read_requirements, required_profile_tables
from turngate.config.settings import Settings
from turngate.config.spelling import REQUIREMENT_KEYS, check_top_level
from turngate.errors import ConfigError
from turngate.policy.approval import parse_approval
from turngate.policy.paths import is_within
from turngate.policy.profiles import SANDBOX_MODES, Profile, profile_for_mode
from turngate.policy.requirements import Requirements
from turngate.text import printable

Pins = Mapping[str, tuple[tuple[str, str], ...]]


def assemble(cwd: str, own: Sequence[Layer], roots: Sequence[str], *given: Layer) -> Settings:
    """`own` are the system's and the user's layers; `roots` are projects whose trust is yet to be checked."""
    if not (roots or any(layer.sources for layer in (*own, *given))):
        return Settings(protected=_both_spellings(_searched_folders(own)))
    parsed = [(layer, parse_toml(layer.config)) for layer in (*own, *given)]
    distrust = _marked_untrusted(cwd, [config for _, config in parsed])
    projects, pins, notices = _trusted_layers(roots, distrust)
    parsed[len(own) : len(own)] = [(layer, parse_toml(layer.config)) for layer in projects]
    return settings_from(cwd, parsed, pins, distrust, notices)


def settings_from(
    cwd: str, layers: Sequence[tuple[Layer, Node]], pins: Pins, distrust: Node, notices: list[str]
) -> Settings:
    merged = system = required = NOTHING
    for layer, config in layers:
        merged = add_layer(merged, config, layer.kind, notices)
        if layer.kind == "system":
            system, required = merged, parse_toml(layer.requirements)
    check_top_level(required, REQUIREMENT_KEYS)
    check_proxy_feature(merged.get("features", "network_proxy"))
    requirements, profiles = _profiles_within(required, system, merged, notices)
    required_policy = [required.get(name) for name in ("guardian_policy_config", "guardian_extra_policy")]
    settings = Settings(
        profiles=profiles,
        workspace_write=options.read_workspace_write(merged.get("sandbox_workspace_write")),
        environment=options.read_environment(merged.get("shell_environment_policy")),
        limits=options.read_limits(merged.get("limits")),
        guardian=options.read_guardian(merged, [node.text() for node in required_policy if node]),
        rule_files=tuple(dict(source for layer, _ in layers for source in layer.rules).items()),
        required_rules=read_required_rules(required),
        allow_rules_lift_sandbox=merged.get("allow_rules_lift_sandbox").flag(),
        requirements=requirements,
    )
    settings = _with_choices(settings, merged, required, distrust, notices)
    protected = _searched_folders([layer for layer, _ in layers])
    protected += [source.path for layer, _ in layers for source in layer.sources if os.path.isabs(source.path)]
    protected += [path for project in pins.values() for path, _ in project]
    if required.get("hooks") or any(layer.hooks or config.get("hooks") for layer, config in layers):
        from turngate.config.hook_layers import gather_hooks

        hooks, scripts = gather_hooks(cwd, layers, required, merged, pins, notices)
        settings, protected = settings._replace(hooks=tuple(hooks)), protected + scripts
    return settings._replace(protected=_both_spellings(protected), notices=tuple(dict.fromkeys(notices)))


def _marked_untrusted(cwd: str, configs: Sequence[Node]) -> Node:
    """Codex's `trust_level = "untrusted"`, if the nearest entry of `[projects]` says so. `trusted` pins nothing."""
    levels = {}
    for config in configs:
        for path, project in config.get("projects").table().items():
            if level := project.table(("trust_level",)).get("trust_level"):
                level.choice("trust level", ("trusted", "untrusted"))
                if os.path.isabs(path) and "\0" not in path:
                    levels[os.path.realpath(path)] = level
    around = [folder for folder in levels if is_within(cwd, folder)]
    nearest = levels[max(around, key=len)] if around else NOTHING
    return nearest if nearest.value == "untrusted" else NOTHING


def _trusted_layers(roots: Sequence[str], distrust: Node) -> tuple[list[Layer], Pins, list[str]]:
    layers, pins, notices = [], {}, []
    for root in roots:
        folder = os.path.join(root, PROJECT_FOLDER)
        if not any(os.path.lexists(os.path.join(folder, name)) for name in ("config.toml", "hooks.json", "rules")):
            continue
        if distrust:
            notices.append(distrust.says(f"is untrusted, so {folder} is skipped"))
            continue
        from turngate.config.trust import check_trust, trusted_projects

        project = check_trust(root, trusted_projects().get(root))
        if isinstance(project, str):
            notices.append(printable(f"skipped {folder}: {project}; review it with `turngate trust` in {root}"))
        else:
            layers.append(project.layer)
            pins[root] = project.script_pins
    return layers, pins, notices


def _profiles_within(
    required: Node, system: Node, merged: Node, notices: list[str]
) -> tuple[Requirements, dict[str, Profile]]:
    managed_tables = {**system.get("permissions").table(), **required_profile_tables(required)}
    managed = read_profiles(managed_tables, notices) if required else {}
    requirements = read_requirements(required, managed)
    tables = merged.get("permissions").table()
    profiles = read_profiles({**tables, **required_profile_tables(required)}, notices)
    fixed = [*required_profile_tables(required), *(each.name for each in requirements.profiles or ())]
    for name in (*fixed, requirements.fallback.name) if required else ():
        if name in tables and (profiles[name] != managed[name] or name in required_profile_tables(required)):
            notices.append(tables[name].says(f"is ignored, as {requirements.source} fixes what this profile means"))
        profiles[name] = managed[name]
    for name, table in tables.items():
        if refusal := requirements.refuses_hosts(profiles[name].network.allow):
            notices.append(table.says(refusal))
    return requirements, {name: requirements.narrow(profile) for name, profile in profiles.items()}


def _with_choices(settings: Settings, merged: Node, required: Node, distrust: Node, notices: list[str]) -> Settings:
    requirements = settings.requirements
    origins: dict[str, str] = {}

    def bounded[T](what: str, node: Node, value: T, bound: Callable[..., T]) -> T:
        origins[what] = node.origin
        try:
            return bound(value, chosen=True)
        except ConfigError as error:
            notices.append(node.says(f"is overruled: {error}"))
            origins[what] = str(requirements.source)
            return bound(value, chosen=False)

    approval = profile = None
    if node := merged.get("approval_policy") or distrust:
        policy = parse_approval("untrusted") if node is distrust else options.read_approval(node)
        approval = bounded("approval", node, policy, requirements.bound_approval)
    if node := merged.get("sandbox_mode"):
        profile = profile_for_mode(node.choice("sandbox mode", SANDBOX_MODES), settings.workspace_write)
    if named := merged.get("default_permissions") or (NOTHING if node else required.get("default_permissions")):
        node, profile = named, named_profile(named, settings.profiles)
    if profile is not None:
        profile = bounded("profile", node, profile, requirements.bound_profile)
    elif defined := merged.get("permissions").table():
        notices.append(next(iter(defined.values())).says("applies only when chosen, as no default_permissions is set"))
    reviewer = requirements.bound_reviewer("user", chosen=False)
    if node := merged.get("approvals_reviewer"):
        reviewer = bounded("reviewer", node, options.read_reviewer(node), requirements.bound_reviewer)
    return settings._replace(approval=approval, profile=profile, reviewer=reviewer, origins=origins)


def _searched_folders(layers: Sequence[Layer]) -> list[str]:
    """A file put in one of these counts from the next session on, and either may be a link into a workspace."""
    folders = [layer.folder for layer in layers if layer.folder]
    return folders + [path for folder in folders if os.path.islink(path := os.path.join(folder, "rules"))]


def _both_spellings(paths: Sequence[str]) -> tuple[str, ...]:
    """A link and its target both decide what is read. A pipe, as from `--config <(...)`, is no file to protect."""
    files = [path for path in paths if not path.startswith(("/dev/", "/proc/"))]
    return tuple(dict.fromkeys(each for path in files for each in (path, os.path.realpath(path))))
