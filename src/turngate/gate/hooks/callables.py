"""Runs one of the host program's own hooks, within a time limit."""

import json
from collections.abc import Callable
from typing import Any

from turngate.config.settings import HOOK_TIMEOUT
from turngate.errors import ConfigError
from turngate.gate.hooks.answers import Answer, HookFault, read_answer
from turngate.gate.time_limit import GivenUp, TimeLimit


class HookCallable:
    def __init__(
        self, event: str, function: Callable[[dict[str, Any]], object], resolve: Callable[[object], object]
    ) -> None:
        if not callable(function):
            raise ConfigError(f"a {event} hook must be a callable, not {function!r}")
        self.name: str = getattr(function, "__name__", type(function).__name__)
        timeout = getattr(function, "timeout", None)
        self.seconds: float = timeout if isinstance(timeout, int | float) else HOOK_TIMEOUT
        if not 0 < self.seconds <= 1_000_000:
            raise ConfigError(f"the timeout of the hook {self.name} must be above 0 and up to 1000000 seconds")
        self._event = event
        self._function = function
        self._resolve = resolve

    def run(self, payload: str, _cwd: str, limit: TimeLimit) -> Answer:
        try:
            value = limit.call(lambda: self._function(json.loads(payload)), self._resolve)
        except GivenUp:
            raise
        except (Exception, SystemExit) as error:
            raise HookFault(f"raised {type(error).__name__}", str(error)) from None
        return read_answer(self._event, value)
