"""How long a call's output may wait for the client. The thread that waits is the one that enforces the timeout."""

from collections.abc import Mapping
from time import monotonic

from turngate import ApprovalRequested, ApprovalResolved, AttemptStarted, Event

_USUAL_TIMEOUT = 600.0
_LONGEST_MS = 10**9


class Patience:
    def __init__(self, input: object, timeout: float | None) -> None:
        asked = input.get("timeout_ms") if isinstance(input, Mapping) else None
        self._seconds = timeout or _USUAL_TIMEOUT
        if isinstance(asked, int | float) and asked > 0:
            self._seconds = min(asked, _LONGEST_MS) / 1000
        self._started = self._asked = monotonic()

    @property
    def seconds_left(self) -> float:
        return self._started + self._seconds - monotonic()

    def hear(self, event: Event) -> None:
        if isinstance(event, AttemptStarted):
            self._started = monotonic()
        elif isinstance(event, ApprovalRequested):
            self._asked = monotonic()
        elif isinstance(event, ApprovalResolved):
            self._started += monotonic() - self._asked
