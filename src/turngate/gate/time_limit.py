"""A bound on the wait for code that cannot be interrupted: a host's callable, a look-up, an answer that trickles."""

from collections.abc import Callable
from contextvars import copy_context
from queue import Empty, SimpleQueue
from threading import Thread
from typing import TypeVar

T = TypeVar("T")


class Overdue(Exception):
    """The work goes on, on its own thread, and what comes of it is dropped."""

    def __init__(self, seconds: float) -> None:
        super().__init__(f"timed out after {seconds:g} s")


def within(seconds: float, work: Callable[[], T]) -> T:
    """What `work` returns or raises."""
    outcomes: SimpleQueue[tuple[T] | BaseException] = SimpleQueue()

    def run() -> None:
        try:
            outcomes.put((work(),))
        except BaseException as error:
            outcomes.put(error)

    Thread(target=copy_context().run, args=(run,), name="turngate-timed", daemon=True).start()
    try:
        outcome = outcomes.get(timeout=seconds)
    except Empty:
        raise Overdue(seconds) from None
    if isinstance(outcome, BaseException):
        raise outcome
    return outcome[0]
