"""Where one turn ends and the next begins, which MCP does not say.

A turn bounds a plain yes to `request_permissions`, and the guardian's count of refusals. If the whole connection
were one turn, that yes would last as long as "for the session", and three refusals would stop the server for good.
"""

from collections.abc import Mapping
from typing import Any

PAUSE_SECONDS = 120
LONGEST_SECONDS = 1800


def client_turn(meta: Mapping[str, Any] | None) -> str | None:
    """Codex names its turn in the `_meta` of each call, which is out of the model's reach."""
    about = (meta or {}).get("x-codex-turn-metadata")
    name = about.get("turn_id") if isinstance(about, Mapping) else None
    return name if isinstance(name, str) and name else None


class Turns:
    def __init__(self, now: float) -> None:
        self._named: str | None = None
        self._began = self._last_active = now
        self._open_calls = 0

    @property
    def span(self) -> str:
        """How long a turn lasts, in words for the user."""
        if self._named:
            return "for this turn"
        return f"until the agent pauses for {PAUSE_SECONDS // 60} minutes ({LONGEST_SECONDS // 60} at most)"

    def call_began(self, named: str | None, now: float) -> bool:
        """Whether this call opens a new turn."""
        paused = not self._open_calls and now - self._last_active >= PAUSE_SECONDS
        is_new = named != self._named or (not named and (paused or now - self._began >= LONGEST_SECONDS))
        if is_new:
            self._named, self._began = named, now
        self._open_calls += 1
        return is_new

    def call_ended(self, now: float) -> None:
        self._open_calls -= 1
        self._last_active = now
