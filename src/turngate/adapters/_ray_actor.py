"""The actor that holds a session, and the driver's side of the conversation with it.

A question comes back to the driver as a deferred call, so actors need no way to reach the driver and hold no approver.
"""

import asyncio
import os
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from itertools import count
from typing import Any

import ray
from ray.exceptions import RayActorError, RayError, RayTaskError

from turngate import (
    ApprovalRequest,
    Approver,
    AsyncSession,
    ConfigError,
    Decision,
    Result,
    SandboxError,
    Turn,
    TurngateError,
)
from turngate.adapters._answers import defer, resume_awaited
from turngate.adapters._steps import Steps, run, run_awaited

_NEVER_AGAIN = {"max_restarts": 0, "max_task_retries": 0}
type _Conversation[T] = Steps[Any, Any, T]
"""Yields what must be waited for: an actor's reply, or a call of the approver."""


class ActorLostError(SandboxError):
    """The session's actor is gone. A call that it was running may have had effects, and is not run again."""


class _Host:
    """The actor."""

    def __init__(self, cwd: str, options: dict[str, Any]) -> None:
        self._cwd, self._options = cwd, options
        self._session: AsyncSession | None = None

    async def invoke(self, method: str, *arguments: Any, **options: Any) -> Any:
        try:
            # Not in `__init__`, where a wrong option would look like the loss of the actor.
            self._session = self._session or AsyncSession(self._cwd, **self._options)
            if method == "answer":
                return await resume_awaited(self._session, *arguments)
            value = getattr(self._session, method)(*arguments, **options)
            return await value if isinstance(value, Awaitable) else value
        except TurngateError as error:
            return error


@cache
def _actor_class() -> Any:
    return ray.remote(_Host)


class RemoteSession:
    def __init__(
        self,
        cwd: str | os.PathLike[str],
        *,
        approver: Approver | None = None,
        on_record: Callable[[Result], object] | None = None,
        actor_options: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> None:
        """`cwd` and the other options are those of `Session`, and their paths are on the actor's machine.

        Records are kept in `records`, unless `on_record` takes them. `actor_options` go to Ray.
        """
        actor_options = actor_options or {}
        if not ray.is_initialized():
            raise ConfigError("call ray.init() first; turngate does not start a cluster")
        if not os.path.isabs(cwd):
            raise ConfigError(f"cwd must be an absolute path on the actor's machine, not {os.fspath(cwd)!r}")
        if repeats := [name for name in _NEVER_AGAIN if actor_options.get(name)]:
            raise ConfigError(f"{repeats[0]} would let Ray run a command a second time, so it cannot be set")
        self.records: list[Result] = []
        self.actor = _actor_class().options(**{**actor_options, **_NEVER_AGAIN}).remote(os.fspath(cwd), options)
        self._approver = approver
        self._on_record = on_record or self.records.append
        self._call_numbers = count(1)
        self._closed = False

    def _invoke(self, method: str, *arguments: Any, **options: Any) -> _Conversation[Any]:
        if self._closed:
            raise TurngateError("the session is closed")
        try:
            value = yield self.actor.invoke.remote(method, *arguments, **options)
        except RayTaskError as error:
            raise error.cause from error
        except RayActorError as error:
            raise ActorLostError(f"the session's actor was lost during `{method}`, which is not run again") from error
        except RayError as error:
            raise SandboxError(f"Ray gave no reply to `{method}`, which is not run again: {error}") from error
        if isinstance(value, TurngateError):
            raise value
        return value

    def _call(
        self, tool: str, input: Mapping[str, Any], call_id: str | None, approver: Approver | None
    ) -> _Conversation[Result]:
        call_id, approver = call_id or f"r{next(self._call_numbers)}", approver or self._approver
        try:
            result: Result = yield from self._invoke("call", tool, input, call_id, approver=approver and defer)
            return (yield from self._settle(result, approver))
        except KeyboardInterrupt, asyncio.CancelledError:
            self.actor.invoke.remote("cancel", call_id)
            raise

    def _start_turn(self, options: dict[str, Any]) -> _Conversation[Turn]:
        return self._invoke("start_turn", **options)

    def _tool_specs(self, shape: str) -> _Conversation[list[dict[str, Any]]]:
        return self._invoke("tool_specs", shape)

    def _resume(self, approval_id: str, decision: Decision | str) -> _Conversation[Result]:
        return (yield from self._settle((yield from self._invoke("resume", approval_id, decision)), self._approver))

    def _settle(self, result: Result, approver: Approver | None) -> _Conversation[Result]:
        faults = {}
        while request := result.request:
            answer, faults[request.approval_id] = yield from _ask(approver or defer, request)
            if answer == Decision.DEFER:
                return result
            result = yield from self._invoke("answer", request, answer)
        for approval in result.approvals:
            approval.reason = faults.get(approval.approval_id) or approval.reason
        self._on_record(result)
        return result

    def _close(self) -> _Conversation[None]:
        if self._closed:
            return
        try:
            yield from self._invoke("close")
        except TurngateError, TypeError:  # It is lost or never opened, and either way its processes are gone.
            pass
        finally:
            self._closed = True
            ray.kill(self.actor)


def _ask(approver: Approver, request: ApprovalRequest) -> _Conversation[tuple[Any, str | None]]:
    try:
        return str((yield partial(approver, request))), None
    except Exception as error:
        return Decision.DECLINE, f"the approver raised {error!r}"


def block[T](conversation: _Conversation[T]) -> T:
    def wait(step: Any) -> Any:
        if isinstance(step, ray.ObjectRef):
            return ray.get(step)
        answer = step()
        if not isinstance(answer, Awaitable):
            return answer
        with ThreadPoolExecutor(1) as pool:  # The caller's own thread may be running a loop.
            return pool.submit(asyncio.run, asyncio.wait_for(answer, None)).result()

    return run(conversation, wait)


async def wait_for[T](conversation: _Conversation[T]) -> T:
    async def wait(step: Any) -> Any:
        if isinstance(step, ray.ObjectRef):
            return await step
        # On a thread, so that an approver that blocks holds up no other session.
        answer = await asyncio.to_thread(step)
        return await answer if isinstance(answer, Awaitable) else answer

    return await run_awaited(conversation, wait)
