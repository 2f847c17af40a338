"""`turngate run`: the whole path for one command."""

import argparse
import os
import signal
import sys

from turngate import ApprovalRequest, Decision, Event, OutputReceived, Session, ShellTool, Terminal
from turngate.cli.main import complain
from turngate.cli.outcome import exit_status, report
from turngate.cli.policy_options import add_policy_arguments, session_options
from turngate.cli.signals import Forwarder
from turngate.cli.streams import DESCRIPTORS, own_input, write_all


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_policy_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print the record, and nothing else")
    parser.add_argument("--no-audit", action="store_true", help="leave this call out of the audit trail")


def run(arguments: argparse.Namespace) -> int:
    session = Session(**session_options(arguments), private_tmp=False, audit=not arguments.no_audit)
    try:
        for notice in session.notices:
            complain(notice)
        return _Run(session, arguments).carry_out()
    finally:
        session.close(wait=False)


class _Run:
    def __init__(self, session: Session, arguments: argparse.Namespace) -> None:
        self._session = session
        self._arguments = arguments
        self._call_id = "c1"
        self._streamed = False
        self._forwarder = Forwarder(lambda number: session.send_signal(self._call_id, number), session.cancel)
        stdin = own_input(replay=True)
        # The user's terminal goes on editing and echoing lines. The command still sees a terminal, not a pipe.
        terminal = Terminal(streams=(0,), echo=False) if stdin and os.isatty(0) else None
        session.register_tool(ShellTool(timeout=arguments.timeout, stdin=stdin, terminal=terminal), replace=True)

    def carry_out(self) -> int:
        as_json = self._arguments.json
        result = self._session.shell(
            self._arguments.command,
            call_id=self._call_id,
            approver=self._ask if any(map(os.isatty, (0, 1, 2))) else None,
            on_event=None if as_json else self._show,
        )
        if not (as_json or self._streamed):
            write_all(1, result.stdout.encode(sys.getfilesystemencoding(), "replace"))
            write_all(2, result.stderr.encode(sys.getfilesystemencoding(), "replace"))
        report(result, as_json=as_json)
        if result.status == "cancelled" and self._forwarder.received:
            return 128 + self._forwarder.received
        return exit_status(result)

    def _show(self, event: Event) -> None:
        if isinstance(event, OutputReceived):
            self._streamed = True
            if not write_all(DESCRIPTORS[event.stream], event.data):
                self._session.send_signal(self._call_id, signal.SIGPIPE)

    def _ask(self, request: ApprovalRequest) -> Decision:
        from turngate.cli.prompt import ask_on_terminal

        try:
            self._forwarder.interruptible = True
            return Decision.CANCEL if self._forwarder.received else ask_on_terminal(request)
        except KeyboardInterrupt:
            return Decision.CANCEL
        finally:
            self._forwarder.interruptible = False
