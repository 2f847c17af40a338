"""Reviews one action in the user's place. Whatever goes wrong, the answer is no."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from turngate.config.settings import GuardianSettings
from turngate.errors import ConfigError
from turngate.gate.guardian.prompt import ReviewFault, UnreadableAnswer, Verdict, evidence, messages, read_verdict
from turngate.gate.time_limit import GivenUp, TimeLimit
from turngate.text import printable

TRIES = 3


class Review(NamedTuple):
    review_id: str
    allow: bool
    risk_level: str | None
    rationale: str


class Guardian:
    def __init__(
        self,
        settings: GuardianSettings,
        stand_in: Callable[[dict[str, Any]], object] | None,
        resolve: Callable[[object], object],
        cancelled: Callable[[], bool] = bool,
    ) -> None:
        if stand_in is None and not settings.base_url:
            raise ConfigError("auto_review needs a reviewer: set base_url under [guardian], or pass guardian=callable")
        if stand_in is not None and not callable(stand_in):
            raise ConfigError(f"guardian must be a callable, not {stand_in!r}")
        self._settings = settings
        self._stand_in = stand_in
        self._resolve = resolve
        self._cancelled = cancelled

    def review(self, action: Mapping[str, Any], transcript: Sequence[Mapping[str, Any]] | None) -> Review:
        review_id = f"review-{os.urandom(8).hex()}"
        try:
            verdict = self._ask(review_id, evidence(action, transcript))
        except ReviewFault as fault:
            verdict = Verdict(False, None, f"the review failed: {fault}")
        return Review(review_id, verdict.allow, verdict.risk_level, printable(" ".join(verdict.rationale.split())))

    def _ask(self, review_id: str, evidence: str) -> Verdict:
        limit = TimeLimit(self._settings.timeout, self._cancelled)
        try:
            if (stand_in := self._stand_in) is None:
                return self._ask_model(evidence, limit)
            request = {"review_id": review_id, **json.loads(evidence)}
            return read_verdict(limit.call(lambda: stand_in(request), self._resolve))
        except GivenUp as why:
            raise ReviewFault(f"it {why}") from None
        except ReviewFault, KeyboardInterrupt:
            raise
        except BaseException as error:
            raise ReviewFault(f"the reviewer raised {type(error).__name__}: {error}") from None

    def _ask_model(self, evidence: str, limit: TimeLimit) -> Verdict:
        from turngate.gate.guardian.endpoint import complete

        prompt = messages(evidence, self._settings.policy)
        for _ in range(TRIES - 1):
            with suppress(UnreadableAnswer):
                return read_verdict(complete(self._settings, prompt, limit))
        return read_verdict(complete(self._settings, prompt, limit))
