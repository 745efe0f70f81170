"""Run steps at once, and leave none behind."""

import asyncio
from collections.abc import Coroutine, Iterable
from typing import Any


def start_now[T](step: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
    """Its request leaves at once, where a plain task would wait for a turn of a busy loop."""
    return asyncio.create_task(step, eager_start=True)


async def together[T](steps: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """Like `gather`, but no step is still running when another's error is raised."""
    tasks = [start_now(step) for step in list(steps)]
    outcomes = await asyncio.gather(*tasks, return_exceptions=True)
    for outcome in outcomes:
        if isinstance(outcome, BaseException):
            raise outcome
    return outcomes  # type: ignore[return-value]


def abandon(task: asyncio.Task[Any]) -> None:
    """Cancel it. It may fail even so, and asking for its error keeps asyncio from logging that."""
    task.cancel()
    task.add_done_callback(lambda ended: ended.cancelled() or ended.exception())
