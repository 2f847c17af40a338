"""Reads Seatbelt's reports of refusals, as `log stream --style ndjson` prints them."""

import json
import os
import re
from pathlib import Path
from typing import NamedTuple

from turngate.policy import operations
from turngate.policy.access import AccessTable
from turngate.policy.denials import is_harmless
from turngate.policy.paths import is_within, name_of
from turngate.sandbox.macos.profile import RESOLVER_SOCKET

_REPORT = re.compile(
    r"(?:\d+ duplicate reports? for )?Sandbox: (.{0,64}?)\(\d+\) deny(?:\(\d+\))? ([a-z*-]+) ?(.*)\n([\w.-]+)",
    re.DOTALL,
)
_PORT = re.compile(r"(?:remote:)?(?:\*|localhost|127\.0\.0\.1):([0-9]{1,5})")
_ATTRIBUTES = ("mode", "owner", "times", "flags", "xattr", "acl", "setugid", "finderinfo")
# The system's libraries try these in passing.
_NOISE = (RESOLVER_SOCKET, "/private/var/run/syslog", "/dev/dtracehelper", "/dev/autofs_nowait")


class Violation(NamedTuple):
    program: str
    operation: str
    target: str
    tag: str


def read_violation(line: bytes) -> Violation | None:
    """None for any other line. Any program can write to the log, so only the kernel's entries count."""
    try:
        event = json.loads(line)
    except ValueError, RecursionError:
        return None
    if not isinstance(event, dict) or event.get("processID") != 0:
        return None
    message = event.get("eventMessage")
    match = _REPORT.fullmatch(message) if isinstance(message, str) and "\0" not in message else None
    return Violation(*match.groups()) if match else None


def as_refusal(violation: Violation, table: AccessTable) -> tuple[str, str] | None:
    """The operation and target in turngate's terms, if it is one that a grant could bear on."""
    program, operation, target, _ = violation
    if target in _NOISE or name_of(target).startswith("xcrun_db"):
        return None
    if operation == "network-outbound":
        # The report leaves the address out. It counts as the loopback's only if the host listens on that port.
        if (port := _PORT.fullmatch(target)) and 0 < int(port[1]) < 65536:
            return operations.TCP, f"127.0.0.1:{port[1]}"
        return (operations.UNIX_SOCKET, target) if target.startswith("/") else None
    if not target.startswith("/"):
        return None
    if operation in ("file-read-data", "file-read-metadata"):
        looks_at_devices = operation == "file-read-metadata" and is_within(target, "/dev")
        return None if table.can_read(target) or looks_at_devices else (operations.READ, target)
    kind = _kind_of_write(program, operation.removeprefix("file-write-"), target)
    return (kind, target) if kind else None


def _kind_of_write(program: str, detail: str, target: str) -> str | None:
    if detail == "create":
        if os.path.lexists(target):
            return operations.REPLACE
        # The report does not say what was to be made.
        is_folder = program == "mkdir" or is_harmless(operations.MAKE_FOLDER, target)
        return operations.MAKE_FOLDER if is_folder else operations.CREATE
    if detail == "data":
        return operations.FIFO if os.path.exists(target) and Path(target).is_fifo() else operations.OPEN_OR_CREATE
    if detail == "unlink":
        return operations.REMOVE
    return operations.ATTRIBUTES if detail in _ATTRIBUTES else None
