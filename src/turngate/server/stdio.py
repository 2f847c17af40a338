"""Serves one client on the standard streams, until it goes away."""

import os
import select
import signal
import time
from collections.abc import Callable
from itertools import count
from threading import Thread

from turngate.server.connection import Connection
from turngate.server.lines import read_message
from turngate.server.outbox import Outbox
from turngate.server.relay import Job, Relay
from turngate.server.threads import OpenSession

_PATIENCE = 2.0
"""How long a client that has gone may read nothing before what is left for it is dropped."""
_SECONDS_FOR_REQUESTS_TO_END = 6.0
_MOST_COMPLAINTS = 20
"""A client may never read the error stream, which must then not fill up."""


def serve(open_session: OpenSession, complain: Callable[[str], None], timeout: float | None) -> int:
    """Gives the exit status. The main thread only watches for the end."""
    source, sink = _take_standard_streams()
    ended, end = os.pipe()
    complaints, signals = count(), _note_ending_signals(end)

    def finish() -> None:
        os.write(end, b".")

    def complain_a_little(message: str) -> None:
        if next(complaints) < _MOST_COMPLAINTS:
            complain(message[:1000])

    outbox = Outbox(sink, finish)
    connection = Connection(open_session, outbox, complain_a_little, timeout)
    stream = os.fdopen(source, "rb", 1 << 16)

    def serve_one(job: Job) -> bool:
        try:
            if (read := read_message(stream)) is None:
                return False
        except ConnectionError:
            return False
        message, job.size = read
        connection.receive(message, job)
        return True

    relay = Relay(serve_one, finish)
    relay.start()
    try:
        _wait_for_the_end(source, sink, ended, outbox)
        _wind_down(connection, relay, outbox)
    finally:
        connection.close()
    return 128 + signals[0] if signals else 0


def _note_ending_signals(wake: int) -> list[int]:
    """Each is added to the list, and makes a write to `wake`, since it can land on any thread."""
    received: list[int] = []
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda number, _: received.append(number))
    return received


def _take_standard_streams() -> tuple[int, int]:
    """Move the wire to descriptors that no hook, helper or stray `print` will find."""
    source, sink = os.dup(0), os.dup(1)
    nothing = os.open(os.devnull, os.O_RDONLY)
    os.dup2(nothing, 0)
    os.close(nothing)
    os.dup2(2, 1)
    os.set_blocking(source, True)
    return source, sink


def _wait_for_the_end(source: int, sink: int, ended: int, outbox: Outbox) -> None:
    """The reader can be held up by a client that reads nothing, and then would never see that client leave."""
    poller = select.poll()
    poller.register(ended, select.POLLIN)
    poller.register(sink, 0)
    poller.register(source, getattr(select, "POLLRDHUP", 0))
    if [descriptor for descriptor, _ in poller.poll()] != [source]:
        return
    poller.unregister(source)  # What the client sent before it left is still served.
    written = outbox.bytes_written
    while not poller.poll(_PATIENCE * 1000) and not (outbox.is_behind and written == outbox.bytes_written):
        written = outbox.bytes_written


def _wind_down(connection: Connection, relay: Relay, outbox: Outbox) -> None:
    # On a thread, as it takes locks whose holders may be waiting for the client to read.
    hanging_up = Thread(target=connection.hang_up, daemon=True)
    hanging_up.start()
    written, moved = outbox.bytes_written, time.monotonic()
    while hanging_up.is_alive() or relay.running or outbox.is_behind:
        time.sleep(0.002)
        if written != outbox.bytes_written:
            written, moved = outbox.bytes_written, time.monotonic()
        stalled = time.monotonic() - moved
        if outbox.is_behind and stalled > _PATIENCE:
            outbox.close()
        if stalled > _SECONDS_FOR_REQUESTS_TO_END:
            return
