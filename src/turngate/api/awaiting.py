"""Lets the gate, which blocks, use approvers, hooks and listeners that are coroutines."""

from collections.abc import Awaitable
from typing import TYPE_CHECKING

from turngate.errors import TurngateError

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

    from turngate.gate.call import Call


async def as_coroutine(value: Awaitable[object]) -> object:
    return await value


def resolve_on(loop: AbstractEventLoop, value: object, call: Call | None = None) -> object:
    """Await on a loop that another thread runs. Cancelling the call cancels the wait, and the other way round."""
    if not isinstance(value, Awaitable):
        return value
    from asyncio import run_coroutine_threadsafe
    from concurrent.futures import CancelledError

    future = run_coroutine_threadsafe(as_coroutine(value), loop)
    if call is None:
        return future.result()
    call.on_cancel = future.cancel
    try:
        if call.cancelled:
            future.cancel()
        return future.result()
    except CancelledError:
        call.cancelled = True
        raise TurngateError("the call was cancelled") from None
    finally:
        call.on_cancel = None


def resolve_in_own_loop(value: object, call: Call | None = None) -> object:
    """On a thread of its own, since the caller's may be running a loop that it is now blocking."""
    if not isinstance(value, Awaitable):
        return value
    import asyncio
    from threading import Thread

    loop = asyncio.new_event_loop()

    def serve() -> None:
        # Closing the runner cancels whatever is left, as when Ctrl-C interrupted the wait.
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.get_loop().run_forever()

    Thread(target=serve, name="turngate-await", daemon=True).start()
    try:
        return resolve_on(loop, value, call)
    finally:
        loop.call_soon_threadsafe(loop.stop)
