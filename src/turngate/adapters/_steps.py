"""Logic that blocking and awaited code share is a generator. It yields each step, and gets its value or its error."""

from collections.abc import Awaitable, Callable, Generator
from typing import cast

type Steps[Step, Value, T] = Generator[Step, Value, T]


def run[Step, Value, T](steps: Steps[Step, Value, T], take: Callable[[Step], Value]) -> T:
    try:
        step = next(steps)
        while True:
            try:
                value = take(step)
            except BaseException as error:
                step = steps.throw(error)
            else:
                step = steps.send(value)
    except StopIteration as end:
        return cast(T, end.value)


async def run_awaited[Step, Value, T](steps: Steps[Step, Value, T], take: Callable[[Step], Awaitable[Value]]) -> T:
    try:
        step = next(steps)
        while True:
            try:
                value = await take(step)
            except BaseException as error:
                step = steps.throw(error)
            else:
                step = steps.send(value)
    except StopIteration as end:
        return cast(T, end.value)
