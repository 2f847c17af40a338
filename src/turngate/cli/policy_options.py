"""The options that choose a policy, which most subcommands share."""

from typing import TYPE_CHECKING, Any

from turngate import ConfigError

if TYPE_CHECKING:
    import argparse

_FLAGS = {
    "add_dirs": "--add-dir",
    "allow_hosts": "--allow-host",
    "publish_ports": "--publish",
    "config_overrides": "--config",
    "files": "--rules",
}


def add_policy_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("policy").add_argument
    add("-C", "--cwd", default=".", metavar="DIR", help="the workspace; by default the current folder")
    add("-s", "--sandbox", metavar="MODE", help="read-only, workspace-write, danger-full-access or external-sandbox")
    add("-P", "--permissions", metavar="PROFILE", help="a permission profile, such as :read-only")
    add("-a", "--approval", metavar="POLICY", help='untrusted, on-failure, on-request, never, or {"granular": {...}}')
    add("--add-dir", action="append", default=[], metavar="DIR", help="another writable folder")
    add("--deny", action="append", default=[], metavar="PATH", help="a path or glob that can never be read or written")
    add("--allow-host", action="append", default=[], metavar="HOST", help="a host or pattern that may be reached")
    add("--allow-git", action="store_true", help="let git change history, but not its hooks or config")
    add("--publish", action="append", default=[], type=int, metavar="PORT", help="open a sandbox port on localhost")
    add("-c", "--config", action="append", default=[], metavar="FILE|KEY=VALUE", help="a config.toml, or one setting")
    add("--rules", action="append", default=[], metavar="FILE", help="a .rules file")
    add("--hooks", action="append", default=[], metavar="FILE", help="a hooks.json")
    add("--timeout", type=positive_seconds, metavar="SECONDS", help="end a command after this long")


def session_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """Keywords for `Session`. The timeout is left to the subcommand."""
    config, overrides = _file_and_settings(arguments.config)
    return {
        "cwd": arguments.cwd,
        "sandbox": arguments.sandbox,
        "permissions": arguments.permissions,
        "approval": _approval(arguments.approval),
        "add_dirs": arguments.add_dir,
        "deny": arguments.deny,
        "allow_hosts": arguments.allow_host,
        "allow_git": arguments.allow_git,
        "publish_ports": arguments.publish,
        "config": config,
        "config_overrides": overrides,
        "rules": arguments.rules,
        "hooks": _only_file("--hooks", arguments.hooks),
    }


def with_flag_names(error: Exception) -> str:
    """The message, with a keyword of the API spelt as the command line does."""
    if not (option := getattr(error, "option", None)):
        return str(error)
    return _FLAGS.get(option, f"--{option}") + str(error).removeprefix(option)


def _file_and_settings(given: list[str]) -> tuple[str | None, list[str]]:
    if not given:
        return None, []
    from turngate import is_override

    files = [text for text in given if not is_override(text)]
    return _only_file("--config", files), [*filter(is_override, given)]


def _only_file(option: str, files: list[str]) -> str | None:
    """Letting the last one win would drop the other's guards without a word."""
    if len(files) > 1:
        raise ConfigError(f"{option} names two files, {files[0]} and {files[1]}, and takes only one")
    return files[0] if files else None


def _approval(text: str | None) -> object:
    if not (text and text.lstrip().startswith("{")):
        return text
    import json

    try:
        return json.loads(text)
    except ValueError as error:
        raise ConfigError(f"--approval is not valid JSON: {error}") from None


def positive_seconds(text: str) -> float:
    try:
        if (seconds := float(text)) > 0:
            return seconds
    except ValueError:
        pass
    from argparse import ArgumentTypeError

    raise ArgumentTypeError(f"{text!r} is not a number of seconds above zero")
