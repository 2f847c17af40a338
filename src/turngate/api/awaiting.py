"""Lets the gate, which blocks, use approvers and hooks that are coroutines."""

from collections.abc import Awaitable


async def as_coroutine(value: Awaitable[object]) -> object:
    return await value


def resolve_in_own_loop(value: object) -> object:
    """On a thread of its own, since the caller's may be running a loop that it is now blocking."""
    if not isinstance(value, Awaitable):
        return value
    import asyncio
    from concurrent.futures import ThreadPoolExecutor
    from contextvars import copy_context

    pool = ThreadPoolExecutor(1)
    try:
        return pool.submit(copy_context().run, asyncio.run, as_coroutine(value)).result()
    finally:
        pool.shutdown(wait=False)
