"""Follows the system log for one session's refusals, and sorts them by attempt."""

import os
import subprocess
import threading
from itertools import count

from turngate.sandbox.interface import Command
from turngate.sandbox.macos import programs
from turngate.sandbox.macos.reports import Violation, read_violation
from turngate.sandbox.unconfined import Unconfined

_MOST_KEPT = 4096
_START_TRIES, _SECONDS_PER_TRY = 15, 0.2
_SECONDS_TO_CATCH_UP = 1.0
_BEACON = '(version 1) (allow default) (deny file-read-data (literal "/dev/zero") (with message "{}"))'


class DenialLog:
    def __init__(self, session_tag: str) -> None:
        """Returns once reports are arriving, or it is clear that none will. Every tag starts with `session_tag`."""
        self._session_tag = session_tag
        self._beacons = count()
        self._news = threading.Condition()
        self._heard: dict[str, dict[Violation, None]] = {}
        self._ended = False
        predicate = f'processID == 0 AND eventMessage CONTAINS "{session_tag}"'
        stream = Command([programs.LOG, "stream", "--style", "ndjson", "--predicate", predicate], "/")
        # In a cell, which ends it should this process be killed.
        self._cells = Unconfined({})
        ours, theirs = os.pipe()
        threading.Thread(target=self._follow, args=(ours,), name="turngate-log", daemon=True).start()
        try:
            self._process = self._cells.spawn(stream, [theirs, theirs])
        finally:
            os.close(theirs)
        self._started = any(self.catch_up(_SECONDS_PER_TRY) for _ in range(_START_TRIES) if not self._ended)

    @property
    def works(self) -> bool:
        return self._started and not self._ended

    def listen_for(self, tag: str) -> None:
        with self._news:
            self._heard[tag] = {}

    def take(self, tag: str) -> list[Violation]:
        with self._news:
            taken = list(self._heard[tag])
            self._heard[tag].clear()
        return taken

    def forget(self, tag: str) -> None:
        with self._news:
            self._heard.pop(tag, None)

    def catch_up(self, seconds: float = _SECONDS_TO_CATCH_UP) -> bool:
        """The log lags. So cause one more refusal: when that has come through, those before it have."""
        tag = f"{self._session_tag}-beacon-{next(self._beacons)}"
        self.listen_for(tag)
        try:
            argv = [programs.SANDBOX_EXEC, "-p", _BEACON.format(tag), "/usr/bin/head", "-c1", "/dev/zero"]
            subprocess.run(argv, env={}, stdin=subprocess.DEVNULL, capture_output=True, check=False)
            with self._news:
                self._news.wait_for(lambda: self._heard[tag] or self._ended, seconds)
                return bool(self._heard[tag])
        finally:
            self.forget(tag)

    def close(self) -> None:
        self._process.release()
        self._cells.close()

    def _follow(self, descriptor: int) -> None:
        with open(descriptor, "rb") as lines:
            for violation in filter(None, map(read_violation, lines)):
                with self._news:
                    if (heard := self._heard.get(violation.tag)) is not None and len(heard) < _MOST_KEPT:
                        heard[violation] = None
                        self._news.notify_all()
        with self._news:
            self._ended = True
            self._news.notify_all()
