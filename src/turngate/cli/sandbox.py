"""`turngate sandbox`: one attempt, with no hooks, rules or questions."""

import argparse
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager

from turngate.cli.policy_options import add_policy_arguments, session_options
from turngate.cli.signals import Forwarder
from turngate.cli.streams import DESCRIPTORS, is_foreground, own_input, write_all
from turngate.gate.setting import Setting
from turngate.sandbox.interface import Command, Terminal

TIMED_OUT = 124


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_policy_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    on_terminal = tuple(stream for stream in (0, 1, 2) if os.isatty(stream))
    # Only with both ends can it have every key. In `turngate sandbox ... | less`, the pager needs them.
    takes_over = on_terminal[:2] == (0, 1) and is_foreground(0)
    setting = Setting(**session_options(arguments), private_tmp=False, attended=takes_over)
    command = Command(
        arguments.command,
        setting.turn.cwd,
        stdin=own_input(replay=False),
        timeout=arguments.timeout,
        output_cap=0,
        merge_streams=os.path.samestat(os.fstat(1), os.fstat(2)),
        # A terminal of its own, relayed: nothing that it does to that one outlasts it or reaches the user's shell.
        terminal=Terminal(*_size(on_terminal[0]), on_terminal, echo=takes_over) if on_terminal else None,
    )
    try:
        with _raw_keyboard(takes_over):
            return _relay(setting, command)
    finally:
        setting.sandbox.close(wait=False)


def _relay(setting: Setting, command: Command) -> int:
    def show(stream: str, data: bytes) -> None:
        if not write_all(DESCRIPTORS[stream], data):
            execution.send_signal(signal.SIGPIPE)

    execution = setting.start_command(command, setting.turn, show)
    forwarder = Forwarder(execution.send_signal, execution.terminate)
    if terminal := command.terminal:
        signal.signal(signal.SIGWINCH, lambda *_: execution.resize(*_size(terminal.streams[0])))
    execution.wait()
    if execution.ended_by:
        return 128 + forwarder.received if forwarder.received else TIMED_OUT
    return execution.exit_code or 0


def _size(terminal: int) -> tuple[int, int]:
    columns, rows = os.get_terminal_size(terminal)
    return rows or 24, columns or 80


@contextmanager
def _raw_keyboard(wanted: bool) -> Iterator[None]:
    if not wanted:
        yield
        return
    import termios
    import tty

    modes = termios.tcgetattr(0)
    tty.setraw(0, termios.TCSANOW)
    try:
        yield
    finally:
        # Flushing drops what the terminal typed in reply to the command's escape sequences.
        termios.tcsetattr(0, termios.TCSAFLUSH, modes)
