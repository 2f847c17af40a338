"""`turngate patch`: the whole path for one patch."""

import argparse
import os
import sys

from turngate import ApprovalRequest, Decision, Session, TurngateError
from turngate.cli.main import complain
from turngate.cli.outcome import exit_status, report
from turngate.cli.policy_options import add_policy_arguments, session_options
from turngate.cli.signals import Forwarder
from turngate.cli.streams import write_all
from turngate.tools.patch.parser import MOST_CHARACTERS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", default="-", metavar="FILE", help="the patch; by default standard input")
    add_policy_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print the record, and nothing else")
    parser.add_argument("--no-audit", action="store_true", help="leave this call out of the audit trail")


def run(arguments: argparse.Namespace) -> int:
    text = _read(arguments.file)
    session = Session(**session_options(arguments), private_tmp=False, audit=not arguments.no_audit)
    # A signal cancels the call, which lets a write that has begun come to its end.
    forwarder = Forwarder(lambda _: False, session.cancel)

    def ask(request: ApprovalRequest) -> Decision:
        from turngate.cli.prompt import ask_on_terminal

        return forwarder.unless_signalled(lambda: ask_on_terminal(request), Decision.CANCEL)

    try:
        for notice in session.notices:
            complain(notice)
        result = session.apply_patch(text, approver=ask if any(map(os.isatty, (0, 1, 2))) else None)
    finally:
        session.close(wait=False)
    if not arguments.json:
        write_all(1, result.stdout.encode(sys.getfilesystemencoding(), "replace"))
    report(result, as_json=arguments.json)
    return exit_status(result, forwarder.received)


def _read(file: str) -> str:
    if file == "-" and os.isatty(0):
        complain("type or paste the patch, and end it with Ctrl-D")
    try:
        with open(0 if file == "-" else file, "rb", closefd=file != "-") as source:
            data = source.read(MOST_CHARACTERS + 1)
    except OSError as error:
        raise TurngateError(f"cannot read the patch {file}: {error.strerror}") from None
    if len(data) > MOST_CHARACTERS:
        raise TurngateError(f"the patch is larger than {MOST_CHARACTERS >> 20} MiB")
    return data.decode(errors="surrogateescape")
