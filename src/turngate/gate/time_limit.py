"""A bound on the wait for code that cannot be interrupted: a host's callable, a look-up, an answer that trickles."""

import time
from collections.abc import Awaitable, Callable
from contextvars import copy_context
from queue import Empty, SimpleQueue
from threading import Thread

POLL_SECONDS = 0.05
"""How soon a cancel is seen."""


class GivenUp(Exception):
    """Work on a thread goes on, and what comes of it is dropped."""


class TimeLimit:
    def __init__(self, seconds: float, cancelled: Callable[[], bool], grace: float = 0) -> None:
        """It starts now. `grace` is how long the work may go on once the call is cancelled."""
        self._seconds = seconds
        self._cancelled = cancelled
        self._grace = grace
        self._end = time.monotonic() + seconds
        self._end_of_grace: float | None = None

    def seconds_left(self) -> float:
        return self._end - time.monotonic()

    def check(self) -> None:
        """Raise GivenUp if the work is no longer wanted."""
        now = time.monotonic()
        if now > self._end:
            raise GivenUp(f"timed out after {self._seconds:g} s")
        if self._cancelled():
            self._end_of_grace = self._end_of_grace or now + self._grace
            if now >= self._end_of_grace:
                raise GivenUp("was ended, as the call was cancelled")

    def call(self, work: Callable[[], object], resolve: Callable[[object], object]) -> object:
        """Like `on_thread`, for a function that may be a coroutine's. `resolve` gives that a loop to run on."""
        value = self.on_thread(work)
        return resolve(self._awaited(value)) if isinstance(value, Awaitable) else value

    def on_thread[T](self, work: Callable[[], T]) -> T:
        """What `work` returns or raises."""
        outcomes: SimpleQueue[tuple[T] | BaseException] = SimpleQueue()

        def run() -> None:
            try:
                outcomes.put((work(),))
            except BaseException as error:
                outcomes.put(error)

        self.check()
        Thread(target=copy_context().run, args=(run,), name="turngate-timed", daemon=True).start()
        while True:
            try:
                outcome = outcomes.get(timeout=POLL_SECONDS)
            except Empty:
                self.check()
                continue
            if isinstance(outcome, BaseException):
                raise outcome
            return outcome[0]

    async def _awaited(self, value: Awaitable[object]) -> object:
        import asyncio

        task = asyncio.ensure_future(value)
        try:
            while not task.done():
                self.check()
                await asyncio.wait([task], timeout=POLL_SECONDS)
            return task.result()
        finally:
            task.cancel()
