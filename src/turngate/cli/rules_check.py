"""`turngate rules check`: the rules that match one argv, in the JSON of `codex execpolicy check`."""

import argparse
import json
import sys

from turngate import ConfigError, check_rules
from turngate.cli.main import complain
from turngate.cli.policy_options import with_flag_names


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-r", "--rules", action="extend", nargs="+", required=True, metavar="FILE", help="rules files to check against"
    )
    parser.add_argument("--pretty", action="store_true", help="indent the JSON")
    parser.add_argument(
        "--resolve-host-executables", action="store_true", help="match a program given by path by its last part"
    )


def run(arguments: argparse.Namespace) -> int:
    try:
        report = check_rules(
            arguments.rules, arguments.command, resolve_host_executables=arguments.resolve_host_executables
        )
    except ConfigError as error:
        # Status 1 is Codex's, which scripts that check rules files look for.
        complain(with_flag_names(error))
        return 1
    indent, separators = (2, (",", ": ")) if arguments.pretty else (None, (",", ":"))
    text = json.dumps(report, ensure_ascii=False, indent=indent, separators=separators)
    # JSON is UTF-8 whatever the locale.
    sys.stdout.buffer.write(text.encode(errors="surrogateescape") + b"\n")
    return 0
