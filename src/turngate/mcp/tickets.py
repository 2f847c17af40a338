"""Calls that wait for the client to come back with an answer."""

import asyncio
import json
import secrets
from collections.abc import Callable, Mapping
from hashlib import sha256
from typing import Any, NamedTuple

from turngate.json_size import size_of
from turngate.mcp.limits import OPEN_BYTES, SMALL_BYTES, TICKETS


class _Ticket[T](NamedTuple):
    fingerprint: bytes
    size: int
    waiting: T
    timer: asyncio.TimerHandle


class Tickets[T]:
    """A ticket is a random name for state that stays here. It works once, for the same tool and input."""

    def __init__(self, seconds: float, abandon: Callable[[T], object]) -> None:
        self._seconds = seconds
        self._abandon = abandon
        self._open: dict[str, _Ticket[T]] = {}

    def issue(self, tool: str, input: Mapping[str, Any], waiting: T) -> str:
        fingerprint, size = _measure(tool, input)
        self._make_room(size)
        name = secrets.token_urlsafe(24)
        timer = asyncio.get_running_loop().call_later(self._seconds, self._expire, name)
        self._open[name] = _Ticket(fingerprint, size, waiting, timer)
        return name

    def redeem(self, name: str, tool: str, input: Mapping[str, Any]) -> T | None:
        """A ticket that is shown with another call stays good for its own."""
        ticket = self._open.get(name)
        return self._take(name) if ticket and ticket.fingerprint == _measure(tool, input)[0] else None

    def _make_room(self, size: int) -> None:
        if len(self._open) >= TICKETS:
            self._expire(next(iter(self._open)))
        large = {name: ticket.size for name, ticket in self._open.items() if ticket.size > SMALL_BYTES}
        while large and size > SMALL_BYTES and sum(large.values()) + size > OPEN_BYTES:
            del large[oldest := next(iter(large))]
            self._expire(oldest)

    def _expire(self, name: str) -> None:
        self._abandon(self._take(name))

    def _take(self, name: str) -> T:
        ticket = self._open.pop(name)
        ticket.timer.cancel()
        return ticket.waiting


def _measure(tool: str, input: Mapping[str, Any]) -> tuple[bytes, int]:
    """A call's fingerprint and size."""
    text = json.dumps([tool, input], sort_keys=True).encode()
    return sha256(text).digest(), size_of(text)
