"""Runs each request on the thread that read it, so that no hand-over stands between a request and its reply.

One thread at a time holds the baton and reads. A request that will take a while passes the baton on once it has
taken effect: its process exists, or its call is bound to a turn. So requests take effect in the order they were sent.
"""

from collections.abc import Callable
from threading import Lock, Thread

from turngate.server.errors import OVERLOADED, WireError
from turngate.server.limits import RUNNING_BYTES, RUNNING_REQUESTS, SMALL_BYTES


class Relay:
    def __init__(self, serve_one: Callable[[Job], bool], on_end: Callable[[], None]) -> None:
        """`serve_one` reads and handles a message, and says whether more may come."""
        self.running = self.running_bytes = 0
        self._serve_one = serve_one
        self._on_end = on_end
        self._baton = Lock()
        self._counting = Lock()
        self._threads = 0

    def start(self) -> None:
        self._add_thread()

    def pass_baton(self, size: int) -> None:
        with self._counting:
            if self.running + 1 == self._threads:
                self._add_thread()
            self.running += 1
            self.running_bytes += size
        self._baton.release()

    def _add_thread(self) -> None:
        Thread(target=self._work, name="wire request", daemon=True).start()
        self._threads += 1

    def _work(self) -> None:
        try:
            self._baton.acquire()
            while self._serve_one(job := Job(self)):
                if job.is_aside:
                    with self._counting:
                        self.running -= 1
                        self.running_bytes -= job.size
                    self._baton.acquire()
        finally:
            self._on_end()


class Job:
    """One request being served."""

    def __init__(self, relay: Relay) -> None:
        self.size = 0
        self.is_aside = False
        self.after_reply: Callable[[], None] | None = None
        self._relay = relay

    def check_room(self) -> None:
        """Call this before anything is started. It does not wait, as the next line may be what the others need."""
        if self._relay.running >= RUNNING_REQUESTS:
            raise WireError(f"Server overloaded: {RUNNING_REQUESTS} requests are running; retry later.", OVERLOADED)
        if self.size > SMALL_BYTES and self._relay.running_bytes + self.size > RUNNING_BYTES:
            most = f"{RUNNING_BYTES >> 20} MiB"
            raise WireError(f"Server overloaded: the running requests would pass {most}; retry later.", OVERLOADED)

    def step_aside(self) -> None:
        """Let another thread read the next request."""
        if not self.is_aside:
            self._relay.pass_baton(self.size)
            self.is_aside = True
