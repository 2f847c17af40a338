"""`turngate run`: the whole path for one command."""

import os
import signal
import sys
from typing import TYPE_CHECKING

from turngate import ApprovalRequest, AttemptStarted, Decision, Event, OutputReceived, Result, Session, ShellTool
from turngate.cli.console import Console
from turngate.cli.main import complain
from turngate.cli.outcome import exit_status, report
from turngate.cli.policy_options import add_policy_arguments, session_options
from turngate.cli.signals import Forwarder

if TYPE_CHECKING:
    import argparse

_CALL_ID = "c1"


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
        self._is_live = session.streams_output and not arguments.json
        self._may_be_resized = False
        self._console = Console(shows_output=self._is_live, replay=session.turn.approval.may_ask("sandbox_approval"))
        self._forwarder = Forwarder(
            lambda number: session.send_signal(_CALL_ID, number), session.cancel, self._console.suspended
        )
        signal.signal(signal.SIGWINCH, lambda *_: self._resize())
        fields = self._console.command_fields()
        # Output that waits for a hook is printed from the record, and the command line has no limit.
        fields |= {} if self._is_live or arguments.json else {"output_cap": None}
        session.register_tool(ShellTool(timeout=arguments.timeout, **fields), replace=True)

    def carry_out(self) -> int:
        with self._console:
            result = self._session.shell(
                self._arguments.command,
                call_id=_CALL_ID,
                approver=self._ask if any(map(os.isatty, (0, 1, 2))) else None,
                on_event=self._hear,
            )
        if (result.exit_code or 0) > 128 or result.status == "timed_out":
            self._console.tidy_screen()
        if not (self._is_live or self._arguments.json):
            self._show_withheld(result)
        self._console.check_output()
        # Like any program, it says nothing about a reader that has gone.
        if not (result.status == "cancelled" and self._forwarder.received == signal.SIGPIPE):
            report(result, as_json=self._arguments.json)
        return exit_status(result, self._forwarder.received)

    def _hear(self, event: Event) -> None:
        if isinstance(event, OutputReceived):
            if self._may_be_resized:
                self._resize()
            if self._is_live and not self._console.show(event.stream, event.data):
                self._forwarder.lose_reader()
        elif isinstance(event, AttemptStarted) and self._forwarder.received:
            self._session.cancel()

    def _show_withheld(self, result: Result) -> None:
        for stream, text in (("stdout", result.stdout), ("stderr", result.stderr)):
            self._console.show(stream, text.encode(sys.getfilesystemencoding(), "replace"))

    def _resize(self) -> None:
        """The window may change during a question, when there is no command to tell."""
        self._may_be_resized = not self._session.resize(_CALL_ID, *self._console.size())

    def _ask(self, request: ApprovalRequest) -> Decision:
        from turngate.cli.prompt import ask_on_terminal

        def ask() -> Decision:
            with self._console.asking():
                return ask_on_terminal(request)

        return self._forwarder.unless_signalled(ask, Decision.CANCEL)
