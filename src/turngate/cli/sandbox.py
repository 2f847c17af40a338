"""`turngate sandbox`: one attempt, with no hooks, rules or questions."""

import signal
from typing import TYPE_CHECKING

from turngate import Command, Execution
from turngate.cli.console import Console
from turngate.cli.main import TIMED_OUT, complain
from turngate.cli.policy_options import add_policy_arguments, session_options
from turngate.cli.signals import Forwarder
from turngate.gate.setting import Setting, describe_timeout
from turngate.policy.limits import describe_hit

if TYPE_CHECKING:
    import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_policy_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    console = Console(passes_signal_keys=True)
    setting = Setting(**session_options(arguments), private_tmp=False, attended=console.takes_over)
    try:
        for notice in setting.settings.notices:
            complain(notice)
        fields = console.command_fields()
        command = Command(arguments.command, setting.turn.cwd, timeout=arguments.timeout, output_cap=0, **fields)
        return _Relay(console).carry_out(setting, command)
    finally:
        setting.sandbox.close(wait=False)


class _Relay:
    def __init__(self, console: Console) -> None:
        self._console = console
        self._execution: Execution | None = None
        self._forwarder = Forwarder(self._send, self._end, console.suspended)

    def carry_out(self, setting: Setting, command: Command) -> int:
        with self._console:
            execution = self._execution = setting.start_command(command, setting.turn, self._show)
            if self._forwarder.received:
                execution.terminate()
            signal.signal(signal.SIGWINCH, lambda *_: execution.resize(*self._console.size()))
            execution.wait()
        if execution.ended_by or (execution.exit_code or 0) > 128:
            self._console.tidy_screen()
        self._console.check_output()
        return self._exit_status(execution)

    def _exit_status(self, execution: Execution) -> int:
        for path in execution.appeared:
            complain(f"{path} appeared while it ran, and that name is protected")
        if execution.limit:
            complain(describe_hit(execution.limit, execution.command.limits))
        if execution.ended_by == "timeout":
            complain(describe_timeout(execution.command))
            return TIMED_OUT
        if execution.ended_by and self._forwarder.received:
            return 128 + self._forwarder.received
        return execution.exit_code or 0

    def _show(self, stream: str, data: bytes) -> None:
        if not self._console.show(stream, data):
            self._forwarder.lose_reader()

    def _send(self, number: int) -> None:
        if self._execution:
            self._execution.send_signal(number)

    def _end(self) -> None:
        if self._execution:
            self._execution.terminate()
