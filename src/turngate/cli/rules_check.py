"""`turngate rules check`: the rules that match one argv, in the JSON of `codex execpolicy check`."""

import argparse
import sys

from turngate.errors import ConfigError
from turngate.text import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-r", "--rules", action="extend", nargs="+", required=True, metavar="FILE", help="rules files to check against"
    )
    parser.add_argument("--pretty", action="store_true", help="indent the JSON")
    parser.add_argument(
        "--resolve-host-executables", action="store_true", help="match a program given by path by its last part"
    )


def run(args: argparse.Namespace) -> int:
    import json

    from turngate.rules.ruleset import STRICTNESS
    from turngate.rules.starlark_files import load_rules

    if not args.command:
        raise ConfigError("no command to check; give it after --")
    try:
        rules = load_rules([(path, _read(path)) for path in args.rules])
    except ConfigError as error:
        # Status 1 is Codex's, which scripts that check rules files look for.
        print(f"turngate: {error}", file=sys.stderr)
        return 1
    matches, resolved = rules.check(args.command, resolve_paths=args.resolve_host_executables)
    program = resolved.rpartition("/")[2] if resolved else args.command[0]
    described = []
    for rule in matches:
        fields = {
            "matchedPrefix": [program, *args.command[1 : len(rule.pattern)]],
            "decision": rule.decision,
            "resolvedProgram": resolved,
            "justification": rule.justification,
        }
        described.append({"prefixRuleMatch": {key: value for key, value in fields.items() if value is not None}})
    report: dict[str, object] = {"matchedRules": described}
    if matches:
        report["decision"] = max((rule.decision for rule in matches), key=STRICTNESS.__getitem__)
    indent, separators = (2, (",", ": ")) if args.pretty else (None, (",", ":"))
    text = json.dumps(report, ensure_ascii=False, indent=indent, separators=separators)
    # JSON is UTF-8 whatever the locale.
    sys.stdout.buffer.write(text.encode(errors="surrogateescape") + b"\n")
    return 0


def _read(path: str) -> str:
    from turngate.rules.starlark_files import MAX_FILE_LENGTH

    try:
        with open(path, encoding="utf-8-sig") as file:
            return file.read(MAX_FILE_LENGTH + 1)
    except OSError as error:
        raise ConfigError(printable(f"{path}: cannot be read: {error.strerror}")) from None
    except UnicodeDecodeError:
        raise ConfigError(printable(f"{path}: is not UTF-8 text; save it as UTF-8")) from None
