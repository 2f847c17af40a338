"""Relays what the user types to a command's own terminal, whenever the keyboard is this process's to read."""

import os
import signal
import termios
import time
from _thread import RLock, start_new_thread
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, Literal

from turngate.cli.streams import is_foreground, is_readable, write_all

Mode = Literal["lines", "keys", "raw"]
"""`lines` leaves the terminal as it is. `keys` passes on every key but those that signal, and `raw` those too."""

_INPUT, _OUTPUT, _LOCAL, _CHARACTERS = 0, 1, 3, 6
_END_OF_INPUT = b"\x04"
_SECONDS_BETWEEN_LOOKS = 0.05
_SECONDS_OF_QUIET = 0.5


class Keyboard:
    def __init__(self, mode: Mode) -> None:
        self.descriptor, self._sink = os.pipe()
        """What was typed can be read here."""
        self._mode = mode
        self._usual_modes: list[Any] | None = None
        self._wanted = False
        self._typed_at = -_SECONDS_OF_QUIET
        self._lock = RLock()

    def start(self) -> None:
        self.take()
        start_new_thread(self._relay, ())

    def take(self) -> None:
        with self._lock, suppress(termios.error):
            self._wanted = True
            if self._mode != "lines" and self._usual_modes is None and is_foreground(0):
                self._usual_modes = termios.tcgetattr(0)
                termios.tcsetattr(0, termios.TCSANOW, _passing_keys(termios.tcgetattr(0), self._mode))

    def give_back(self) -> bool:
        """Restore the terminal and read no more of it. Gives whether it had been taken."""
        with self._lock, suppress(termios.error):
            was_wanted, self._wanted = self._wanted, False
            modes, self._usual_modes = self._usual_modes, None
            if modes and is_foreground(0):
                # Flushing drops what the terminal typed in reply to the command's escape sequences.
                termios.tcsetattr(0, termios.TCSAFLUSH, modes)
        return was_wanted

    @contextmanager
    def lent_to_a_question(self) -> Iterator[None]:
        """Someone who is in the middle of typing has not seen the question, so it waits until they stop."""
        with self._lock:
            while is_foreground(0) and is_readable(0, max(0, self._typed_at + _SECONDS_OF_QUIET - time.monotonic())):
                if not self._read():
                    break
            self.give_back()
        try:
            yield
        finally:
            # What was meant for the last attempt could answer a different prompt of the next.
            while is_readable(self.descriptor) and os.read(self.descriptor, 1 << 16):
                pass
            self.take()

    def _relay(self) -> None:
        # Python runs handlers in the main thread, which would sleep on through a signal that came to this one.
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        while os.isatty(0):  # Until it hangs up.
            is_readable(0, None)
            with self._lock:
                data = (self._read() or _END_OF_INPUT) if self._is_ours() and is_readable(0) else None
            if data is None:
                time.sleep(_SECONDS_BETWEEN_LOOKS)
            else:
                write_all(self._sink, data)
        os.close(self._sink)

    def _is_ours(self) -> bool:
        if not (self._wanted and is_foreground(0)):
            return False
        self.take()  # A shell's `fg` says nothing to a job that is already running.
        try:
            # A terminal that someone else took out of line mode is theirs, as in `turngate run ... | less`.
            return self._usual_modes is not None or bool(termios.tcgetattr(0)[_LOCAL] & termios.ICANON)
        except termios.error:
            return False

    def _read(self) -> bytes:
        self._typed_at = time.monotonic()
        try:
            return os.read(0, 1 << 16)
        except OSError:
            return b""


def _passing_keys(modes: list[Any], mode: Mode) -> list[Any]:
    """The command's terminal does the echoing, the line editing and the line endings."""
    modes[_INPUT] &= ~(termios.ICRNL | termios.INLCR | termios.IGNCR | termios.IXON | termios.ISTRIP)
    modes[_OUTPUT] &= ~termios.OPOST
    modes[_LOCAL] &= ~(termios.ECHO | termios.ICANON | termios.IEXTEN | (termios.ISIG if mode == "raw" else 0))
    modes[_CHARACTERS][termios.VMIN], modes[_CHARACTERS][termios.VTIME] = 1, 0
    return modes
