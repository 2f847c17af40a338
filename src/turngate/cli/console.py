"""Joins a command to this process's standard streams.

They are relayed, never handed over. Through a descriptor of the host's, a command could change its file, or do
something to the terminal that outlasts it or reaches the user's shell.
"""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING, Any

from turngate import Feed, Terminal, TurngateError
from turngate.cli.streams import DESCRIPTORS, is_foreground, is_null, terminal_size, write_all, write_fully

if TYPE_CHECKING:
    from turngate.cli.keyboard import Keyboard

# Ends an open escape string, then undoes what a full-screen program sets up. Saving and restoring the cursor comes
# around the steps that would move it.
SANE_TERMINAL = (
    "\x18\x1b\\"
    "\x1b7\x1b[?69l\x1b[r\x1b8"  # Margins.
    "\x0f\x1b(B\x1b[0m\x1b[4l"  # Character set, colours, insert mode.
    "\x1b[?7h\x1b[?25h\x1b[?2026l"  # Line wrap, the cursor, held-back drawing.
    "\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1004l\x1b[?2004l"  # Reports of the mouse, focus and pasting.
)
_ENTER_OWN_SCREEN, _LEAVE_OWN_SCREEN = b"\x1b[?1049h", b"\x1b[?1049l"


class Console:
    def __init__(self, *, shows_output: bool = True, replay: bool = False, passes_signal_keys: bool = False) -> None:
        """With `replay`, input that is not typed is kept, so that a retry gets the same."""
        self._terminals = tuple(stream for stream in ((0, 1, 2) if shows_output else (0,)) if os.isatty(stream))
        self.takes_over = self._terminals[:2] == (0, 1) and is_foreground(0)
        """Only with both ends can the command have every key. In `turngate sandbox ... | less`, the pager has them."""
        self._merges = shows_output and os.path.samestat(os.fstat(1), os.fstat(2))
        self._keyboard: Keyboard | None = None
        self._lost: OSError | None = None
        self._has_escapes = self._on_own_screen = False
        if 0 in self._terminals:
            from turngate.cli import keyboard

            self._keyboard = keyboard.Keyboard(
                ("raw" if passes_signal_keys else "keys") if self.takes_over else "lines"
            )
            self._input: Feed | None = Feed(self._keyboard.descriptor, replay=False)
        else:
            self._input = None if is_null(0) else Feed(0, replay=replay)

    def command_fields(self) -> dict[str, Any]:
        """The fields of `Command` that connect it."""
        terminal = Terminal(*self.size(), self._terminals, echo=self.takes_over) if self._terminals else None
        return {"stdin": self._input, "terminal": terminal, "merge_streams": self._merges}

    def size(self) -> tuple[int, int]:
        return terminal_size(self._terminals[0] if self._terminals else 0)

    def show(self, stream: str, data: bytes) -> bool:
        """False if the stream takes no more."""
        descriptor = DESCRIPTORS[stream]
        if descriptor in self._terminals:
            data = self._for_terminal(data)
        try:
            write_fully(descriptor, data)
        except OSError as error:
            if not (isinstance(error, BrokenPipeError) or descriptor in self._terminals):
                self._lost = error
            return False
        return True

    def check_output(self) -> None:
        """A full disk must not pass for success."""
        if self._lost:
            raise TurngateError(f"the command's output could not be written: {self._lost.strerror}")

    def tidy_screen(self) -> None:
        """For a command that had no chance to."""
        if self._has_escapes:
            leave = _LEAVE_OWN_SCREEN if self._on_own_screen else b""
            write_all(self._terminals[-1], b"\x18" + leave + SANE_TERMINAL.encode())
            self._has_escapes = self._on_own_screen = False

    def asking(self) -> AbstractContextManager[None]:
        self.tidy_screen()
        return self._keyboard.lent_to_a_question() if self._keyboard else nullcontext()

    @contextmanager
    def suspended(self) -> Iterator[None]:
        was_taken = self._keyboard and self._keyboard.give_back()
        try:
            yield
        finally:
            if self._keyboard and was_taken:
                self._keyboard.take()

    def __enter__(self) -> None:
        if self._keyboard:
            self._keyboard.start()

    def __exit__(self, *_: object) -> None:
        if self._keyboard:
            self._keyboard.give_back()

    def _for_terminal(self, data: bytes) -> bytes:
        if b"\x1b" in data:
            self._has_escapes = True
            entered, left = data.rfind(_ENTER_OWN_SCREEN), data.rfind(_LEAVE_OWN_SCREEN)
            self._on_own_screen = self._on_own_screen if entered == left else entered > left
        # A terminal that was left as it is adds the carriage returns itself.
        return data if self.takes_over else data.replace(b"\r\n", b"\n")
