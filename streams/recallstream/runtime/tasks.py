"""Run steps at once, and leave none behind."""

import asyncio
from collections.abc import Awaitable, Iterable
from typing import Any


async def together[T](steps: Iterable[Awaitable[T]]) -> list[T]:
    """Like `gather`, but no step is still running when another's error is raised."""
    outcomes = await asyncio.gather(*steps, return_exceptions=True)
    for outcome in outcomes:
        if isinstance(outcome, BaseException):
            raise outcome
    return outcomes  # type: ignore[return-value]


def abandon(task: asyncio.Task[Any]) -> None:
    """Cancel it. It may fail even so, and asking for its error keeps asyncio from logging that."""
    task.cancel()
    task.add_done_callback(lambda ended: ended.cancelled() or ended.exception())
