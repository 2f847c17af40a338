"""Asks a question on the terminal."""

import fcntl
import os
import signal
import sys
import termios

from turngate import ApprovalRequest, Decision
from turngate.cli.console import SANE_TERMINAL
from turngate.cli.question_text import choices_for, question_lines
from turngate.cli.streams import is_foreground, is_readable, terminal_size, write_all


def ask_on_terminal(request: ApprovalRequest) -> Decision:
    """Only a whole line, typed after the question was drawn, is an answer. The end of input is a no."""
    prompt = _Prompt(request, _open_terminal())
    # After Ctrl-Z and `fg` the question has scrolled away, and nobody should answer it from memory.
    earlier = signal.signal(signal.SIGCONT, lambda *_: is_foreground(prompt.terminal) and prompt.draw())
    try:
        return prompt.ask()
    except KeyboardInterrupt:
        prompt.write("\n")
        raise
    finally:
        signal.signal(signal.SIGCONT, earlier)
        os.close(prompt.terminal)


class _Prompt:
    def __init__(self, request: ApprovalRequest, terminal: int) -> None:
        self.terminal = terminal
        self._request = request
        self._choices = choices_for(request)
        self._cue = f"Allow? [{'/'.join(choice.key for choice in self._choices[:-1])}/N] "
        self._drawn = False

    def ask(self) -> Decision:
        termios.tcflush(self.terminal, termios.TCIFLUSH)  # A job in the background stops here, until `fg`.
        if not self._drawn:
            self.draw()
        while True:
            typed = self._read_line().strip().lower() or "n"
            for choice in self._choices:
                if typed in (choice.key, choice.word):
                    return choice.decision
            self.write(self._cue)

    def draw(self) -> bool:
        is_dumb = os.environ.get("TERM") == "dumb"
        colour = not (is_dumb or os.environ.get("NO_COLOR"))
        height, width = terminal_size(self.terminal)
        lines = question_lines(self._request, self._choices, width=width, colour=colour, height=height)
        # What was typed, or sent by the terminal in reply to the command, before the question is no answer to it.
        termios.tcflush(self.terminal, termios.TCIFLUSH)
        # The command's output came first. It may have left the terminal in any state, and text below the cursor.
        self.write(("\n" if is_dumb else f"{SANE_TERMINAL}\r\n\x1b[J") + "\n".join((*lines, self._cue)))
        self._drawn = True
        return True

    def write(self, text: str) -> None:
        write_all(self.terminal, text.encode(sys.getfilesystemencoding(), "backslashreplace"))

    def _read_line(self) -> str:
        line = b""
        while not line.endswith((b"\n", b"\r")):
            try:
                data = os.read(self.terminal, 4096)
            except BlockingIOError:  # Some programs leave the terminal so.
                is_readable(self.terminal, None)
                continue
            except OSError:
                data = b""
            if not data:
                self.write("\n")
                return ""
            line += data
        return line.decode(errors="replace")


def _open_terminal() -> int:
    """By a stream if one will do, since after `su` the terminal's own file cannot be opened."""
    for stream in (0, 2, 1):
        if os.isatty(stream) and fcntl.fcntl(stream, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDWR:
            return os.dup(stream)
    return os.open("/dev/tty", os.O_RDWR | os.O_NOCTTY)
