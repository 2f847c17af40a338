"""`turngate log`: the audit trail as a timeline, as JSON, or as a profile."""

import argparse
import heapq
import json
import re
import shlex
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any, get_args

from turngate import ConfigError, Permissions, Status, describe_grant, printable, read_audit, suggest_config
from turngate.cli.main import complain

Entry = dict[str, Any]
_STATUSES = (*get_args(Status), "running", "interrupted")
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_WIDEST_SUBJECT = 200


def add_arguments(parser: argparse.ArgumentParser) -> None:
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print one JSON line per call")
    form.add_argument("--suggest", action="store_true", help="print a profile that avoids the questions answered yes")
    parser.add_argument("-n", "--last", type=int, metavar="N", help="only the last N calls that match")
    parser.add_argument("-C", "--cwd", metavar="FOLDER", help="only calls made in or below this folder")
    parser.add_argument("--since", type=_moment, metavar="WHEN", help="30m, 2h, 7d, or an ISO date or time")
    parser.add_argument("--status", action="append", choices=_STATUSES, metavar="STATUS", help=", ".join(_STATUSES))
    parser.add_argument("--tool", action="append", metavar="NAME", help="only calls of this tool")
    parser.add_argument("--session", default="", metavar="ID", help="only this session; the id's start is enough")
    parser.add_argument("--asked", action="store_true", help="only calls that raised a question")
    parser.add_argument("--grep", default="", metavar="TEXT", help="only calls whose line holds this text")
    parser.add_argument("--folder", metavar="FOLDER", help="read the trail that Session(audit=FOLDER) wrote")


def run(arguments: argparse.Namespace) -> int:
    if arguments.last is not None and arguments.last < 1:
        raise ConfigError(f"--last must be above zero, not {arguments.last}")
    trail = read_audit(arguments.folder, below=arguments.cwd or "/", on_fault=complain)
    entries: Iterator[Entry] = (entry for entry in trail if _matches(entry, arguments))
    if arguments.last:
        entries = reversed(heapq.nlargest(arguments.last, entries, key=lambda entry: entry["time"]))
    if arguments.suggest:
        print(suggest_config(entries))
        return 0
    show = json.dumps if arguments.json else _describe
    shown = sorted(((entry["time"], show(entry)) for entry in entries), key=lambda pair: pair[0])
    for _, text in shown:
        print(text)
    if not shown and not arguments.json:
        complain("no calls to show")
    return 0


def _moment(text: str) -> str:
    """In the trail's own spelling, which sorts as text."""
    try:
        span = re.fullmatch(r"(\d+)([smhdw])", text)
        moment = datetime.now(UTC) - timedelta(**{_UNITS[span[2]]: int(span[1])}) if span else None
        moment = moment or datetime.fromisoformat(text).astimezone(UTC)
    except ValueError, OverflowError:
        raise argparse.ArgumentTypeError(f"{text!r} is neither a span such as 2h nor an ISO date or time") from None
    return moment.isoformat(timespec="milliseconds").removesuffix("+00:00")


def _matches(entry: Entry, arguments: argparse.Namespace) -> bool:
    return bool(
        entry["time"] >= (arguments.since or "")
        and entry["session_id"].startswith(arguments.session)
        and (not arguments.status or entry["status"] in arguments.status)
        and (not arguments.tool or entry.get("tool") in arguments.tool)
        and (not arguments.asked or entry["approvals"] or entry.get("open_question"))
        and (not arguments.grep or _mentions(entry, arguments.grep))
    )


def _mentions(entry: Entry, text: str) -> bool:
    """In any one field, or in the command as the timeline shows it or as it was typed with no quotation marks."""
    command = entry.get("command")
    unquoted = " ".join(map(str, command)) if isinstance(command, list) else ""
    return text in unquoted or text in _subject(entry) or json.dumps(text)[1:-1] in json.dumps(entry)


def _describe(entry: Entry) -> str:
    when = datetime.fromisoformat(entry["time"]).astimezone().strftime("%Y-%m-%d %H:%M:%S")
    code = entry.get("exit_code")
    outcome = f"exit {code}" if entry["status"] == "completed" and code is not None else entry["status"]
    subject = _subject(entry)
    subject = subject if len(subject) <= _WIDEST_SUBJECT else f"{subject[:_WIDEST_SUBJECT]}..."
    head = f"{when}  {entry['session_id'][:8]}  {outcome:<11}  {entry.get('tool')}  {subject}"
    return "\n".join(map(printable, (head, *(f"    {line}" for line in _details(entry)))))


def _subject(entry: Entry) -> str:
    input = entry.get("input")
    given = (input.get("command") or input.get("cmd")) if isinstance(input, dict) else None
    command = entry.get("files") or entry.get("command") or given
    if isinstance(command, list):
        return shlex.join(map(str, command))
    return str(command) if command else json.dumps(input, ensure_ascii=False)


def _details(entry: Entry) -> Iterator[str]:
    yield f"in {entry['cwd']}"
    for hook in entry.get("hooks", ()):
        if hook["status"] != "completed":
            yield f"{hook['event']} hook {hook['status']}: {hook['name']}"
    for number, attempt in enumerate(entry.get("attempts", ()), 1):
        if attempt["type"] == "none":
            yield f"attempt {number} had no sandbox"
        yield from (f"blocked: {denial['op']} {denial['target']}" for denial in attempt["denials"])
    for approval in entry["approvals"]:
        grant = Permissions(**approval.get("permissions", approval.get("additional_permissions", {})))
        about = ", ".join(describe_grant(grant)) or approval.get("question") or "run it"
        yield f"{approval['decision']} by {approval['by']}: {about}"
    for label in ("open_question", "reason", "rule"):
        if entry.get(label):
            yield f"{label.replace('_', ' ')}: {entry[label]}"
