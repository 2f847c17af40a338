"""Whole lines to the client, from any thread, in bounded memory."""

import os
import select
import time
from collections import deque
from collections.abc import Callable, Collection
from threading import Condition, Thread

import msgspec

from turngate.server.limits import BACKLOG_BYTES, OUTPUT_BACKLOG_BYTES
from turngate.server.protocol.common import Message

_CHUNK = 1 << 16


def now_ms() -> int:
    return time.time_ns() // 1_000_000


class Outbox:
    """A short line that the pipe has room for is written by its sender. Any other goes through a writer thread."""

    def __init__(self, descriptor: int, on_broken: Callable[[], None]) -> None:
        self.unwanted: Collection[str] = ()
        """The notifications that the client has opted out of."""
        self.bytes_written = 0
        self._descriptor = descriptor
        self._on_broken = on_broken
        self._room = select.poll()
        self._room.register(descriptor, select.POLLOUT)
        self._changed = Condition()
        self._queue: deque[bytes] = deque()
        self._backlog = 0
        self._writer: Thread | None = None
        self._closed = False

    @property
    def is_behind(self) -> bool:
        return self._backlog > 0 and not self._closed

    def notify(self, method: str, params: Message) -> None:
        if method not in self.unwanted:
            limit = OUTPUT_BACKLOG_BYTES if method.endswith("/outputDelta") else BACKLOG_BYTES
            self.send({"method": method, "params": params, "emittedAtMs": now_ms()}, limit)

    def has_room_for_output(self, within_seconds: float) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: self._backlog <= OUTPUT_BACKLOG_BYTES or self._closed, within_seconds)

    def offer_output(self, method: str, params: Message, within_seconds: float) -> None:
        """Dropped if the client has made no room for it by then."""
        with self._changed:
            if method not in self.unwanted and self.has_room_for_output(within_seconds):
                self.notify(method, params)

    def send(self, message: object, backlog_limit: int = BACKLOG_BYTES) -> None:
        """Blocks while the client is that far behind."""
        line = _encode(message)
        with self._changed:
            while self._backlog > backlog_limit and not self._closed:
                self._changed.wait()
            if self._closed:
                return
            if not self._backlog and len(line) <= select.PIPE_BUF and self._room.poll(0):
                line = line[self._write(line) :]
            if line:
                self._enqueue(line)

    def close(self) -> None:
        """Drop what is unsent, and release whoever waits."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def _enqueue(self, line: bytes) -> None:
        self._queue.append(line)
        self._backlog += len(line)
        self._changed.notify_all()
        if self._writer is None:
            self._writer = Thread(target=self._drain, name="wire writer", daemon=True)
            self._writer.start()

    def _drain(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._queue or self._closed)
                if self._closed:
                    return
                line = self._queue.popleft()
            rest = memoryview(line)
            while rest and not self._closed:
                if not (written := self._write(rest[:_CHUNK])):
                    select.select([], [self._descriptor], [])
                rest = rest[written:]
            with self._changed:
                self._backlog -= len(line)
                self._changed.notify_all()

    def _write(self, data: bytes | memoryview) -> int:
        try:
            written = os.write(self._descriptor, data)
        except BlockingIOError:  # The client made the stream non-blocking.
            return 0
        except OSError:
            self.close()
            self._on_broken()
            return len(data)
        self.bytes_written += written
        return written


def _encode(message: object) -> bytes:
    try:
        return msgspec.json.encode(message) + b"\n"
    except UnicodeEncodeError:
        # A file name that is not UTF-8. Strict parsers refuse the escape for half a surrogate pair.
        import json

        return json.dumps(msgspec.to_builtins(message), ensure_ascii=False).encode(errors="replace") + b"\n"
