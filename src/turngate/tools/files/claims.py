"""Calls that run side by side take turns at a file, so that none writes over what another has just checked."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from threading import Condition

# By process: a fork has none of the threads that would give up its parent's claims.
_claims: dict[int, tuple[set[str], Condition]] = {}


@contextmanager
def claim(paths: Sequence[str]) -> Iterator[None]:
    claimed, changed = _claims.setdefault(os.getpid(), (set(), Condition()))
    with changed:
        changed.wait_for(lambda: claimed.isdisjoint(paths))
        claimed.update(paths)
    try:
        yield
    finally:
        with changed:
            claimed.difference_update(paths)
            changed.notify_all()
