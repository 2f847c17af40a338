"""The requests that open, find and close threads."""

import os
import time
from collections.abc import Callable
from typing import Any

from msgspec.structs import asdict

from turngate import Session, __version__
from turngate.server.errors import OVERLOADED, WireError
from turngate.server.limits import INPUT_DEPTH, THREADS
from turngate.server.outbox import Outbox
from turngate.server.protocol import threads as wire
from turngate.server.protocol.common import Empty
from turngate.server.questions import Questions
from turngate.server.relay import Job
from turngate.server.thread import Thread
from turngate.server.thread_policy import ThreadPolicy, config_overrides

OpenSession = Callable[..., Session]
"""Opens a session with the server's options. Keywords replace them, and `config_overrides` add to them."""


class Threads:
    def __init__(
        self, open_session: OpenSession, cwd: str, outbox: Outbox, questions: Questions, timeout: float | None
    ) -> None:
        self._open_session = open_session
        self._cwd = cwd
        self._outbox = outbox
        self._questions = questions
        self._timeout = timeout
        self._threads: dict[str, Thread] = {}

    def all(self) -> list[Thread]:
        return list(self._threads.values())

    def start(self, params: wire.ThreadStartParams, job: Job) -> wire.ThreadStartResult:
        if params.permissions is not None and params.sandbox:
            raise WireError("`permissions` cannot be combined with `sandbox`")
        if len(self._threads) >= THREADS:
            raise WireError(f"{THREADS} threads are open; close one with thread/unsubscribe", OVERLOADED)
        _check_depth("config", params.config)
        cwd = os.path.join(self._cwd, params.cwd or "")
        session = self._open_session(cwd=cwd, config_overrides=config_overrides(params.config or {}))
        try:
            thread = Thread(ThreadPolicy(session, params), self._outbox, self._questions, self._timeout)
        except BaseException:
            session.close()
            raise
        self._threads[thread.id] = thread
        settings, now = thread.policy.settings(), int(time.time())
        info = wire.ThreadInfo(
            thread.id, session.id, __version__, now, now, settings.cwd, settings.model_provider, wire.Idle()
        )

        def announce() -> None:
            self._outbox.notify("thread/started", wire.ThreadStarted(info))
            for notice in session.notices:
                self._outbox.notify("warning", wire.ThreadWarning(thread.id, notice))
            thread.warn_of_missing_reviewer()

        job.after_reply = announce
        shared = {name: value for name, value in asdict(settings).items() if name in wire.Settings.__struct_fields__}
        return wire.ThreadStartResult(**shared, sandbox=settings.sandbox_policy, thread=info)

    def unsubscribe(self, params: wire.OnThread, job: Job) -> wire.UnsubscribeResult:
        """A thread has one client and is not stored, so this closes it."""
        if (thread := self._threads.pop(params.thread_id, None)) is None:
            return wire.UnsubscribeResult("notLoaded")
        job.step_aside()
        thread.close()
        self._outbox.notify("thread/closed", params)
        return wire.UnsubscribeResult("unsubscribed")

    def start_turn(self, params: wire.TurnStartParams, _: Job) -> wire.TurnStartResult:
        if params.permissions is not None and params.sandbox_policy:
            raise WireError("`permissions` cannot be combined with `sandboxPolicy`")
        return wire.TurnStartResult(self._find(params.thread_id).start_turn(params))

    def end_turn(self, params: wire.TurnEndParams, _: Job) -> Empty:
        self._find(params.thread_id).end_turn(params.turn_id, "completed")
        return Empty()

    def interrupt_turn(self, params: wire.TurnEndParams, _: Job) -> Empty:
        self._find(params.thread_id).end_turn(params.turn_id, "interrupted")
        return Empty()

    def call_tool(self, params: wire.ToolCallParams, job: Job) -> dict[str, Any]:
        thread = self._find(params.thread_id)
        _check_depth("input", params.input)
        job.check_room()
        return thread.call(params, job)

    def _find(self, thread_id: str) -> Thread:
        if (thread := self._threads.get(thread_id)) is None:
            raise WireError(f"thread not found: {thread_id!r}")
        return thread


def _check_depth(name: str, value: object) -> None:
    level = [value]
    for _ in range(INPUT_DEPTH + 1):
        if not (level := [each for each in level if isinstance(each, dict | list)]):
            return
        level = [item for each in level for item in (each.values() if isinstance(each, dict) else each)]
    raise WireError(f"`{name}` is nested more than {INPUT_DEPTH} levels deep")
