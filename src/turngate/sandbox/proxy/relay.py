"""Moving bytes both ways between two sockets on one thread, holding at most one read in each direction."""

import select
import socket
from collections.abc import Callable

from turngate.sandbox.proxy.link import Link, shut_down

# From 128 KiB up, malloc returns each buffer to the kernel, and faulting the next one in halves the speed.
_READ_SIZE = 64 * 1024


class Flow:
    """One direction. It reads again only when the sink has taken all of the last read."""

    def __init__(self, source: socket.socket, sink: socket.socket, first: bytes = b"") -> None:
        self.source = source
        self.sink = sink
        self.pending = memoryview(first)
        self.reading = True
        self.cut_off = False
        """Whether the sink stopped taking bytes."""
        self._source_ended = False

    @property
    def finished(self) -> bool:
        return not (self.reading or self.pending)

    def translate(self, data: bytes) -> bytes:
        """What to pass on for these bytes, which are none at the source's end. May clear `reading`."""
        return data

    def pass_on_end(self) -> None:
        shut_down(self.sink, socket.SHUT_WR)

    def advance(self) -> None:
        try:
            if not self.pending:
                data = self.source.recv(_READ_SIZE)
                if not data:
                    self.reading, self._source_ended = False, True
                self.pending = memoryview(self.translate(data))
            if self.pending:
                self._send()
        except BlockingIOError:
            return
        if self._source_ended and not self.pending:
            self.pass_on_end()

    def _send(self) -> None:
        try:
            rest = self.pending[self.sink.send(self.pending) :]
        except ConnectionError:
            # The other direction goes on: the sink may have said why before it stopped listening.
            rest, self.reading, self.cut_off = memoryview(b""), False, True
        # An empty slice would keep the whole read alive for as long as the connection is idle.
        self.pending = rest or memoryview(b"")


def pump(outward: Flow, inward: Flow, done: Callable[[], bool]) -> None:
    """Advance both flows until `done`, which must hold by the time that both have finished."""
    outward.source.setblocking(False)
    outward.sink.setblocking(False)
    while not done():
        waits = [
            (flow, flow.sink.fileno(), select.POLLOUT) if flow.pending else (flow, flow.source.fileno(), select.POLLIN)
            for flow in (outward, inward)
            if not flow.finished
        ]
        wanted: dict[int, int] = {}
        poll = select.poll()
        for _, descriptor, event in waits:
            wanted[descriptor] = wanted.get(descriptor, 0) | event
            poll.register(descriptor, wanted[descriptor])
        ready = dict(poll.poll())
        for flow, descriptor, event in waits:
            if ready.get(descriptor, 0) & (event | select.POLLHUP | select.POLLERR | select.POLLNVAL):
                flow.advance()


def tunnel(link: Link, remote: socket.socket, to_client: bytes = b"") -> None:
    """Relay until both ends are done, starting with what the client sent ahead."""
    outward = Flow(link.client, remote, link.unread)
    inward = Flow(remote, link.client, to_client)
    pump(outward, inward, lambda: outward.finished)
    link.delivered.set()
    pump(outward, inward, lambda: inward.finished)
