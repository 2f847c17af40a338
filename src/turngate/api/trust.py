"""Showing what a project's files would do, and trusting them as they were shown."""

import os
from typing import NamedTuple

from turngate.config import trust
from turngate.config.assemble import settings_from
from turngate.config.document import NOTHING, parse_toml
from turngate.config.layers import folder_layer
from turngate.config.load import PROJECT_FOLDER, own_folders, project_roots
from turngate.config.trust import Project
from turngate.errors import ConfigError
from turngate.gate.options import PathLike
from turngate.policy.paths import is_within
from turngate.text import printable


class ProjectReview(NamedTuple):
    root: str
    is_trusted: bool
    sections: dict[str, list[str]]
    """What to show the user, by title. The lines are the project's own text."""
    project: Project

    def trust(self) -> None:
        """Pin the files as they were when this was made."""
        trust.trust(self.project)


def review_project(cwd: PathLike) -> ProjectReview:
    """The nearest project. Its files are loaded as a session would, so that what is wrong with them is an error now."""
    cwd = os.path.realpath(cwd)
    roots = project_roots(cwd)
    if not roots or not os.path.isdir(cwd):
        raise ConfigError(f"there is no {PROJECT_FOLDER} folder in {printable(cwd)} or above it")
    project = trust.read_project(roots[-1])
    earlier = trust.trusted_projects().get(project.root)
    sections = {"Changed since you trusted it": project.changes_since(earlier) if earlier else [], **_contents(project)}
    shown = {title: lines for title, lines in sections.items() if lines}
    return ProjectReview(project.root, earlier == project.pins, shown, project)


def trusted_projects() -> dict[str, str | None]:
    """By root, why a project that was trusted is now skipped, or None if it is not."""
    states = {root: trust.check_trust(root, pins) for root, pins in sorted(trust.trusted_projects().items())}
    return {root: state if isinstance(state, str) else None for root, state in states.items()}


def revoke_trust(cwd: PathLike) -> str:
    """Stop trusting the nearest trusted project, and give its root."""
    cwd = os.path.realpath(cwd)
    # From the record and not the disk, so that a project that was deleted can be revoked too.
    around = [root for root in trust.trusted_projects() if is_within(cwd, root)]
    if not around:
        raise ConfigError(f"{printable(cwd)} is in no trusted project")
    trust.revoke(root := max(around, key=len))
    return root


def _contents(project: Project) -> dict[str, list[str]]:
    layer, config = project.layer, parse_toml(project.layer.config)
    own_layers = [folder_layer(kind, folder) for kind, folder in own_folders()]
    layers = [*((own, parse_toml(own.config)) for own in own_layers), (layer, config)]
    settings = settings_from(project.root, layers, {project.root: project.script_pins}, NOTHING, [])
    if layer.rules:
        from turngate.rules.starlark_files import load_rules

        load_rules(settings.rule_files)
    hooks = [hook for hook in settings.hooks if hook.source in {source.path for source in layer.sources}]
    return {
        "Settings": [f"{node.name} = {node.plain()!r}" for node in config.without("hooks").leaves()],
        **{f"Rules in {os.path.relpath(file.path, project.root)}": file.text.splitlines() for file in layer.rules},
        "Hooks, which run as you, outside the sandbox": [
            f"{hook.event} on {hook.matcher or 'every tool'}: {hook.command}" for hook in hooks
        ],
        "Pinned files": sorted(project.pins),
        "Notices": list(settings.notices),
    }
