"""Lets a change that has begun come to its end, where a Ctrl-C or a closing session would kill it half way."""

import os
from _signal import SIGINT, default_int_handler, getsignal, signal
from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock, current_thread, main_thread

from turngate.errors import SandboxError
from turngate.gate.gate import Gate

_under_way: dict[RLock, tuple[Gate, int]] = {}


@contextmanager
def uninterrupted(gate: Gate) -> Iterator[None]:
    # Reentrant, as a signal handler may close the session from this very thread.
    with _ctrl_c_put_off(), (lock := RLock()):
        _under_way[lock] = gate, os.getpid()
        try:
            if gate.closed:
                raise SandboxError("the session is closed")
            yield
        finally:
            _under_way.pop(lock, None)


def wait_for_changes_of_closed_sessions() -> None:
    for lock, (gate, process) in _under_way.copy().items():
        if gate.closed and process == os.getpid():
            with lock:
                pass


@contextmanager
def _ctrl_c_put_off() -> Iterator[None]:
    """A second one acts at once. A program's own handler is left alone."""
    if current_thread() is not main_thread() or getsignal(SIGINT) is not default_int_handler:
        yield
        return
    signal(SIGINT, lambda *_: signal(SIGINT, default_int_handler))
    try:
        yield
    finally:
        if signal(SIGINT, default_int_handler) is default_int_handler:
            raise KeyboardInterrupt
