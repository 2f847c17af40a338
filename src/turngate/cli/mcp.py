"""`turngate mcp`: the tools for any MCP client, on the standard streams."""

import argparse
import sys

from turngate import AsyncSession, TurngateError
from turngate.cli.main import complain
from turngate.cli.policy_options import add_policy_arguments, positive_seconds, session_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_policy_arguments(parser)
    add = parser.add_argument
    add(
        "--question-timeout",
        type=positive_seconds,
        default=600.0,
        metavar="SECONDS",
        help="how long a question stays open",
    )
    add("--no-audit", action="store_true", help="leave these calls out of the audit trail")


def run(arguments: argparse.Namespace) -> int:
    import asyncio

    if not (sys.stdin and sys.stdout):
        raise TurngateError("`turngate mcp` speaks on standard input and output, and one of them is closed")
    try:
        from turngate.mcp.catalogue import TimeLimitedShell
        from turngate.mcp.server import serve
    except ImportError as error:
        if (error.name or "").startswith("turngate"):
            raise
        raise TurngateError(
            f"`turngate mcp` needs the MCP SDK, 2.4 or later ({error}). "
            "Install turngate with the extra turngate[mcp]: in its checkout, pip install '.[mcp]'"
        ) from None
    session = AsyncSession(**session_options(arguments), audit=not arguments.no_audit)
    for notice in session.notices:
        complain(notice)
    if arguments.timeout:
        session.register_tool(TimeLimitedShell(arguments.timeout), replace=True)
    return asyncio.run(serve(session, question_seconds=arguments.question_timeout))
