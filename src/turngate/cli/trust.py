"""`turngate trust`: shows what a project's files would do, and pins their content."""

import argparse
import os
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

from turngate.errors import ConfigError
from turngate.policy.paths import is_within
from turngate.text import printable

if TYPE_CHECKING:
    from turngate.config.trust import Project

EXIT_DECLINED = 126


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-C", "--cwd", default=".", metavar="DIR", help="a folder of the project (default: this one)")
    action = parser.add_mutually_exclusive_group()
    action.add_argument("-y", "--yes", action="store_true", help="trust without asking")
    action.add_argument("--list", action="store_true", help="list the trusted projects, and whether each has changed")
    action.add_argument("--revoke", action="store_true", help="stop trusting the project")


def run(args: argparse.Namespace) -> int:
    from turngate.config import trust
    from turngate.config.load import PROJECT_FOLDER, project_roots

    cwd = os.path.realpath(args.cwd)
    if args.list:
        for root, pins in sorted(trust.trusted_projects().items()):
            state = trust.check_trust(root, pins)
            _say(f"{root}: {state if isinstance(state, str) else 'trusted'}")
        return 0
    if args.revoke:
        return _revoke(cwd)
    roots = project_roots(cwd)
    if not roots or not os.path.isdir(cwd):
        raise ConfigError(f"there is no {PROJECT_FOLDER} folder in {printable(cwd)} or above it")
    return _review(trust.read_project(roots[-1]), ask=not args.yes)


def _review(project: "Project", *, ask: bool) -> int:
    from turngate.config.trust import trust, trusted_projects

    earlier = trusted_projects().get(project.root)
    for line in list(_describe(project, earlier)):
        _say(line)
    if earlier == project.pins:
        _say("Already trusted, and unchanged.")
        return 0
    if ask and not _confirm():
        _say("Not trusted.")
        return EXIT_DECLINED
    trust(project)
    _say("Trusted. If any of these files changes, all of them are skipped until you trust them again.")
    return 0


def _revoke(cwd: str) -> int:
    from turngate.config.trust import revoke, trusted_projects

    # From the record and not the disk, so that a project that was deleted can be revoked too.
    around = [root for root in trusted_projects() if is_within(cwd, root)]
    if not around:
        raise ConfigError(f"{printable(cwd)} is in no trusted project")
    revoke(root := max(around, key=len))
    _say(f"{root} is no longer trusted.")
    return 0


def _describe(project: "Project", earlier: dict[str, str] | None) -> Iterator[str]:
    """Loads the files as a session would, so that what is wrong with them is an error now."""
    from turngate.config.assemble import settings_from
    from turngate.config.document import NOTHING, parse_toml
    from turngate.config.layers import folder_layer
    from turngate.config.load import own_folders

    layer, config = project.layer, parse_toml(project.layer.config)
    own_layers = [folder_layer(kind, folder) for kind, folder in own_folders()]
    layers = [*((own, parse_toml(own.config)) for own in own_layers), (layer, config)]
    settings = settings_from(project.root, layers, {project.root: project.script_pins}, NOTHING, [])
    if layer.rules:
        from turngate.rules.starlark_files import load_rules

        load_rules(settings.rule_files)
    yield f"Project {project.root}"
    if earlier is not None and earlier != project.pins:
        yield from _section("Changed since you trusted it", project.changes_since(earlier))
    yield from _section("Settings", [f"{node.name} = {node.plain()!r}" for node in config.without("hooks").leaves()])
    for source in layer.rules:
        yield from _section(f"Rules in {os.path.relpath(source.path, project.root)}", source.text.splitlines())
    hooks = [hook for hook in settings.hooks if hook.source in {source.path for source in layer.sources}]
    shown = [f"{hook.event} on {hook.matcher or 'every tool'}: {hook.command}" for hook in hooks]
    yield from _section("Hooks, which run as you, outside the sandbox", shown)
    yield from _section("Pinned files", sorted(project.pins))
    yield from _section("Notices", list(settings.notices))


def _section(title: str, lines: list[str]) -> Iterator[str]:
    if lines:
        yield from ("", f"{title}:")
        yield from (f"  {line}" for line in lines)


def _confirm() -> bool:
    if not sys.stdin.isatty():
        raise ConfigError("there is no terminal to ask on; pass --yes to trust these files")
    try:
        return input("\nTrust these files? [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        return False


def _say(line: str) -> None:
    print(printable(line))
