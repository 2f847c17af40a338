"""`turngate serve`, and `turngate app-server`, as Codex's SDK starts it."""

import argparse
import os
import sys
from collections.abc import Sequence
from typing import Any

from turngate import ConfigError, Session, ShellTool
from turngate.cli.main import complain
from turngate.cli.policy_options import add_policy_arguments, session_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_policy_arguments(parser)
    add = parser.add_argument_group("server").add_argument
    add("--listen", choices=["stdio://"], default="stdio://", help="the only transport")
    add("--no-audit", action="store_true", help="keep no audit trail")
    add("--schema", action="store_true", help="print the wire's JSON Schema and exit")


def run(arguments: argparse.Namespace) -> int:
    if arguments.schema:
        from turngate.server.schema import schema_text

        sys.stdout.write(schema_text())
        return 0
    if not (sys.stdin and sys.stdout and sys.stderr):
        raise ConfigError("the server needs its three standard streams open")
    from turngate.server.stdio import serve

    options = {**session_options(arguments), "audit": not arguments.no_audit}

    def open_session(config_overrides: Sequence[str] = (), **changes: Any) -> Session:
        settings = [*options["config_overrides"], *config_overrides]
        deny = [*arguments.deny, *_denied_from_elsewhere(arguments, changes.get("cwd", arguments.cwd))]
        session = Session(**{**options, **changes, "config_overrides": settings, "deny": deny})
        if arguments.timeout:
            session.register_tool(ShellTool(timeout=arguments.timeout), replace=True)
        return session

    return serve(open_session, complain, arguments.timeout)


def _denied_from_elsewhere(arguments: argparse.Namespace, cwd: str) -> list[str]:
    """A relative `--deny` names a place seen from the server's folder, which a thread in another must not open."""
    own = os.path.realpath(arguments.cwd)
    if os.path.realpath(cwd) == own:
        return []
    # Any other pattern is meant for each workspace, and would have the whole of the server's folder searched.
    places = (path for path in arguments.deny if path.startswith("../") or not set(path) & set("*?["))
    return [os.path.normpath(os.path.join(own, path)) for path in places if not path.startswith(("/", "~", ":"))]
