"""Calls that wait for the client to come back with an answer."""

import asyncio
import json
import secrets
from collections.abc import Callable, Mapping
from hashlib import sha256
from typing import Any, Generic, NamedTuple, TypeVar

T = TypeVar("T")
MOST_OPEN = 64


class _Ticket(NamedTuple, Generic[T]):
    fingerprint: bytes
    waiting: T
    timer: asyncio.TimerHandle


class Tickets(Generic[T]):
    """A ticket is a random name for state that stays here. It works once, for the same tool and input."""

    def __init__(self, seconds: float, abandon: Callable[[T], object]) -> None:
        self._seconds = seconds
        self._abandon = abandon
        self._open: dict[str, _Ticket[T]] = {}

    def issue(self, tool: str, input: Mapping[str, Any], waiting: T) -> str:
        if len(self._open) >= MOST_OPEN:
            self._expire(next(iter(self._open)))
        name = secrets.token_urlsafe(24)
        timer = asyncio.get_running_loop().call_later(self._seconds, self._expire, name)
        self._open[name] = _Ticket(_fingerprint(tool, input), waiting, timer)
        return name

    def redeem(self, name: str, tool: str, input: Mapping[str, Any]) -> T | None:
        """A ticket that is shown with another call stays good for its own."""
        ticket = self._open.get(name)
        return self._take(name) if ticket and ticket.fingerprint == _fingerprint(tool, input) else None

    def _expire(self, name: str) -> None:
        self._abandon(self._take(name))

    def _take(self, name: str) -> T:
        ticket = self._open.pop(name)
        ticket.timer.cancel()
        return ticket.waiting


def _fingerprint(tool: str, input: Mapping[str, Any]) -> bytes:
    return sha256(json.dumps([tool, input], sort_keys=True).encode()).digest()
