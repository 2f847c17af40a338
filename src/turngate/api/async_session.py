"""The awaited session: the same gate, with each call on a worker thread."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cache, partial
from os import getpid
from typing import Any, Self, Unpack

from turngate.api.awaiting import resolve_on
from turngate.api.base import BaseSession
from turngate.api.signatures import CallOptions, ShellOptions, TurnOptions, split_shell_options
from turngate.gate.call import Call
from turngate.gate.records import Result
from turngate.policy.approval import Decision
from turngate.policy.turn import Turn

MOST_CALLS_AT_ONCE = 1024


class AsyncSession(BaseSession):
    """Coroutine approvers and hooks run on the caller's loop, and plain ones on the call's thread."""

    async def call(
        self, tool: str, input: Mapping[str, Any], call_id: str | None = None, **options: Unpack[CallOptions]
    ) -> Result:
        call = self._gate.new_call(tool, input, call_id, **options)
        return await _carry(call, partial(self._gate.run, call))

    async def shell(self, command: str | Sequence[str], **options: Unpack[ShellOptions]) -> Result:
        input, call_id, call_options = split_shell_options(command, options)
        return await self.call("shell", input, call_id, **call_options)

    async def apply_patch(self, patch: str, call_id: str | None = None, **options: Unpack[CallOptions]) -> Result:
        return await self.call("apply_patch", {"patch": patch}, call_id, **options)

    async def resume(self, approval_id: str, decision: Decision | str) -> Result:
        """Carry on with a call that was deferred. Each question is answered once."""
        deferred = self._gate.claim(approval_id, decision)
        return await _carry(deferred.call, partial(self._gate.resume, deferred, decision))

    async def start_turn(self, **options: Unpack[TurnOptions]) -> Turn:
        """What is given holds for later turns too."""
        return self._start_turn(**options)

    async def cancel(self, call_id: str | None = None, *, reason: str | None = None) -> None:
        """End one call, or all that are running or deferred. Give a `reason` if it is not the user's wish."""
        await _on_worker(partial(self._gate.cancel, call_id, reason))

    async def end_job(self, job_id: int) -> None:
        await _on_worker(partial(self._gate.jobs.end, job_id))

    async def close(self) -> None:
        """End every process of the session and remove its temporary files."""
        await asyncio.shield(_on_worker(self._gate.close))

    aclose = close

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


@cache
def _workers(_process: int) -> ThreadPoolExecutor:
    """Not the loop's own pool, which is a few threads wide. A forked child needs its own."""
    return ThreadPoolExecutor(MOST_CALLS_AT_ONCE, thread_name_prefix="turngate")


def _on_worker[T](work: Callable[[], T]) -> asyncio.Future[T]:
    return asyncio.wrap_future(_workers(getpid()).submit(copy_context().run, work))


async def _carry(call: Call, work: Callable[[], Result]) -> Result:
    call.resolver = partial(resolve_on, asyncio.get_running_loop())
    running = _on_worker(work)
    try:
        return await asyncio.shield(running)
    except asyncio.CancelledError:
        is_awaiting = call.on_cancel is not None
        call.cancel()
        # The process tree is gone before the cancellation is passed on. Only an approver that blocks is not waited for.
        if is_awaiting or not call.asking:
            await asyncio.wait([running])
            # It may have been put aside just before, and then nobody would have the id to resume it by.
            await _on_worker(call.gate.end_cancelled)
        raise
