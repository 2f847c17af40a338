"""Asks a question on the terminal."""

import os
import termios

from turngate import ApprovalRequest, Decision
from turngate.cli.question_text import choices_for, question_lines

# The command's output came first, and may have left the terminal in any state. This ends an open escape string,
# restores the character set, colours, line wrap and cursor, and clears whatever lies below.
_SANE_TERMINAL = "\x18\x1b\\\x0f\x1b(B\x1b[0m\x1b[?7h\x1b[?25h\r\n\x1b[J"


def ask_on_terminal(request: ApprovalRequest) -> Decision:
    stream = next(stream for stream in (0, 2, 1) if os.isatty(stream))
    colour = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    choices = choices_for(request)
    descriptor = os.dup(stream) if stream == 0 else os.open(os.ttyname(stream), os.O_RDWR | os.O_NOCTTY)
    with (
        open(descriptor, errors="replace") as keyboard,
        open(os.dup(_writable(descriptor)), "w", errors="replace") as screen,
    ):
        # What was typed, or sent by the terminal in reply to the command, before the question is no answer to it.
        termios.tcflush(descriptor, termios.TCIFLUSH)
        lines = question_lines(request, choices, width=os.get_terminal_size(descriptor).columns or 80, colour=colour)
        screen.write((_SANE_TERMINAL if os.environ.get("TERM") != "dumb" else "\n") + "\n".join(lines) + "\n")
        while True:
            screen.write(f"Allow? [{'/'.join(choice.key for choice in choices[:-1])}/N] ")
            screen.flush()
            typed = keyboard.readline().strip().lower() or "n"
            for choice in choices:
                if typed in (choice.key, choice.word):
                    return choice.decision


def _writable(descriptor: int) -> int:
    """Standard input may be open for reading only."""
    same = (stream for stream in (2, 1) if os.isatty(stream) and os.ttyname(stream) == os.ttyname(descriptor))
    return next(same, descriptor)
