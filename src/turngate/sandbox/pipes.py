"""The descriptors between the host and one command."""

import os
import select
from _thread import allocate_lock
from collections.abc import Callable

from turngate.sandbox.interface import Command
from turngate.sandbox.streams import CHUNK, Feed

MOST_UNREAD_INPUT = 256 << 20
_END_OF_TERMINAL_INPUT = b"\x04"


class Pipes:
    """`theirs` are the command's streams, without its input if it has none; `stdin` and `outputs` are our ends."""

    def __init__(self, command: Command) -> None:
        self.stdin: int | None = None
        self.outputs: dict[int, int] = {}
        self.theirs: list[int] = []
        self._on_terminal = command.terminal.streams if command.terminal else ()
        try:
            self._open(command)
        except BaseException:
            self.close()
            raise

    def _open(self, command: Command) -> None:
        if (command.stdin or command.keep_stdin_open) and 0 not in self._on_terminal:
            theirs, self.stdin = os.pipe()
            self.theirs.append(theirs)
            os.set_blocking(self.stdin, False)
        for stream in (0,) if command.merge_streams else (0, 1):
            ours, theirs = os.pipe()
            self.outputs[ours] = stream
            self.theirs.append(theirs)
        if command.merge_streams:
            self.theirs.append(os.dup(self.theirs[-1]))

    def adopt_terminal(self, master: int) -> None:
        self.outputs[master] = 0 if 1 in self._on_terminal else 1
        os.set_blocking(master, False)
        if 0 in self._on_terminal:
            self.stdin = os.dup(master)

    def close_stdin(self) -> None:
        if self.stdin is not None:
            os.close(self.stdin)
            self.stdin = None

    def close_theirs(self) -> None:
        while self.theirs:
            os.close(self.theirs.pop())

    def close(self) -> None:
        self.close_theirs()
        self.close_stdin()
        while self.outputs:
            os.close(self.outputs.popitem()[0])


class Input:
    """Moves bytes into the command as fast as it takes them, and never blocks."""

    def __init__(
        self, command: Command, pipes: Pipes, poller: select.poll, handlers: dict[int, Callable[[int], object]]
    ) -> None:
        self._pipes = pipes
        self._poller = poller
        self._handlers = handlers
        self._is_terminal = bool(command.terminal and 0 in command.terminal.streams)
        self._feed = command.stdin if isinstance(command.stdin, Feed) else None
        self._pending = bytearray(command.stdin if isinstance(command.stdin, bytes) else b"")
        self._awaited: int | None = None
        self.accepts_more = command.keep_stdin_open or self._is_terminal
        if self._feed:
            self._feed.rewind()

    def add(self, data: bytes, *, close: bool) -> None:
        if len(self._pending) > MOST_UNREAD_INPUT:
            raise BrokenPipeError(f"the command has left more than {MOST_UNREAD_INPUT >> 20} MiB of input unread")
        self._pending += data
        if close:
            self.accepts_more = False
            self._pending += _END_OF_TERMINAL_INPUT if self._is_terminal else b""

    def advance(self) -> None:
        """Write what can be written, then have the poller wait for whichever side is holding things up."""
        self._await(None, 0)
        while (sink := self._pipes.stdin) is not None:
            if self._pending:
                if not self._write(sink):
                    self._await(sink, select.POLLOUT)
                    return
            elif self._feed:
                if (data := self._feed.replayed()) is None:
                    self._await(self._feed.descriptor, select.POLLIN)
                    return
                self._take(data)
            elif self.accepts_more or self._is_terminal:
                return
            else:
                self._pipes.close_stdin()

    def _write(self, sink: int) -> bool:
        try:
            del self._pending[: os.write(sink, self._pending[:CHUNK])]
        except BlockingIOError:
            return False
        except OSError:  # The command wants no more.
            self.accepts_more = False
            self._pipes.close_stdin()
        return True

    def _take(self, data: bytes) -> None:
        self._pending += data
        if not data:
            self._feed = None
            self.add(b"", close=self._is_terminal)

    def _await(self, descriptor: int | None, event: int) -> None:
        if self._awaited is not None:
            self._poller.unregister(self._awaited)
            self._handlers.pop(self._awaited, None)
        self._awaited = descriptor
        if descriptor is not None:
            self._poller.register(descriptor, event)
            if (feed := self._feed) and event == select.POLLIN:
                self._handlers[descriptor] = lambda _: self._take(feed.read())


class Waker:
    """Lets another thread interrupt a poll. Most commands never need it, so its pipe opens on demand."""

    def __init__(self) -> None:
        self._ends: tuple[int, int] | None = None
        self._lock = allocate_lock()

    def open(self) -> int:
        if self._ends is None:
            self._ends = os.pipe()
            os.set_blocking(self._ends[1], False)
        return self._ends[0]

    def wake(self) -> None:
        with self._lock:
            try:
                if self._ends:
                    os.write(self._ends[1], b".")
            except BlockingIOError:
                pass

    def clear(self, descriptor: int) -> None:
        os.read(descriptor, CHUNK)

    def close(self) -> None:
        with self._lock:
            for end in self._ends or ():
                os.close(end)
            self._ends = None


def set_terminal_size(terminal: int, rows: int, columns: int) -> None:
    import termios

    termios.tcsetwinsize(terminal, (rows, columns))
