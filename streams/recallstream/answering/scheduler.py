"""Run all work on the models one step at a time, shared out by the time that each party has used.

This is start-time fair queueing (Goyal, Vin & Cheng, 1996). A step can't be interrupted, so a
party that has used little waits for the step in hand, and for no other.

Steps that may be long run on a thread. Short ones run on the event loop, since passing the GIL
back and forth around each kernel would cost more than they do.
"""

import asyncio
import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from operator import attrgetter
from time import perf_counter

type Callback = Callable[[], object]
type Job = Iterator[Callback | None]
"""Each `next` is a step. It must not raise, and may yield a function for the event loop to call."""

HIGH_PRIORITY = 4
"""The weight of work that others wait for, or that most callers do."""

_TURN_SECONDS = 0.002
_INLINE_SECONDS = 0.01
"""How long a run of steps may keep the event loop. What arrives meanwhile shares its calls."""
_CREDIT_SECONDS = 0.01
"""How far ahead of the busy shares one may start that was idle."""


@dataclass(eq=False)
class Share:
    """Busy shares get time in proportion to their `weight`. The jobs of one take turns."""

    weight: float = 1
    linger: float = 0
    """Seconds for which its callbacks may be gathered, while it has more to do."""
    is_inline: bool = False
    """Whether its steps are short enough to run on the event loop."""
    jobs: deque[Job] = field(default_factory=deque)
    used: float = 0
    """Virtual time: seconds over weight, moved up to the others' when it has been idle."""
    turn: float = 0
    """Seconds that the first job has had since it came to the front."""


class Scheduler:
    def __init__(self, crash: Callable[[Exception], object]) -> None:
        """If a job raises even so, nobody knows who waits for it. So `crash` is called."""
        self._crash = crash
        self._thread = ThreadPoolExecutor(1, "models")
        self._inbox: deque[tuple[Share, list[Job]]] = deque()
        self._is_running = self._is_closed = False
        self._calls = Share(HIGH_PRIORITY)
        # These, and the shares, belong to the event loop or the thread, whichever is in `_run`.
        self._busy: list[Share] = []
        self._virtual_time = self._flushed = 0.0
        self._gathered: dict[Callback, None] = {}

    def submit(self, share: Share, jobs: Iterable[Job]) -> None:
        self._inbox.append((share, list(jobs)))
        if not self._is_running:
            self._is_running, self._flushed = True, perf_counter()
            self._loop = asyncio.get_running_loop()
            self._loop.call_soon(self._run_inline)

    async def call[T](self, function: Callable[..., T], *arguments: object) -> T:
        """Run a function as one step, on the thread."""
        [result] = await self.call_each([partial(function, *arguments)])
        return result

    async def call_each[T](self, functions: Iterable[Callable[[], T]]) -> list[T]:
        """Run them in order, a step each, until one raises."""
        result: asyncio.Future[list[T]] = asyncio.Future()

        def job() -> Job:
            values: list[T] = []
            try:
                for function in functions:
                    if values:
                        yield None
                    values.append(function())
                settle: Callback = partial(result.set_result, values)
            except Exception as error:
                settle = partial(result.set_exception, error)
            yield lambda: result.cancelled() or settle()

        self.submit(self._calls, [job()])
        return await result

    def close(self) -> None:
        """The step in hand is the last."""
        self._is_closed = True
        self._thread.shutdown(wait=False, cancel_futures=True)

    def _run_inline(self) -> None:
        share = self._run(is_inline=True, until=perf_counter() + _INLINE_SECONDS)
        if share is None:
            self._is_running = False
        elif share.is_inline:
            self._loop.call_soon(self._run_inline)
        else:
            self._thread.submit(self._run_on_thread)

    def _run_on_thread(self) -> None:
        self._run(is_inline=False, until=math.inf)
        self._loop.call_soon_threadsafe(self._run_inline)

    def _run(self, *, is_inline: bool, until: float) -> Share | None:
        """Take the steps that belong here, and return the share whose turn it is then."""
        share = self._next_share()
        while share and share.is_inline == is_inline and perf_counter() < until:
            if callback := self._step(share):
                self._gathered[callback] = None
            last, share = share, self._next_share()
            if self._gathered and (
                share is not last or perf_counter() - self._flushed >= last.linger
            ):
                call_soon = self._loop.call_soon if is_inline else self._loop.call_soon_threadsafe
                call_soon(_call_back, self._gathered)
                self._gathered, self._flushed = {}, perf_counter()
        return share

    def _next_share(self) -> Share | None:
        while self._inbox:
            share, jobs = self._inbox.popleft()
            if jobs and not share.jobs:
                share.used = max(share.used, self._virtual_time - _CREDIT_SECONDS)
                self._busy.append(share)
            share.jobs.extend(jobs)
        return None if self._is_closed else min(self._busy, key=attrgetter("used"), default=None)

    def _step(self, share: Share) -> Callback | None:
        self._virtual_time = max(self._virtual_time, share.used)
        started, callback = perf_counter(), None
        try:
            callback = next(share.jobs[0])
        except StopIteration:
            share.jobs.popleft()
            share.turn = 0
        except Exception as error:
            self._loop.call_soon_threadsafe(self._crash, error)
        seconds = perf_counter() - started
        share.used += seconds / share.weight
        share.turn += seconds
        if not share.jobs:
            self._busy.remove(share)
        elif share.turn >= _TURN_SECONDS:
            share.jobs.rotate(-1)
            share.turn = 0
        return callback


def _call_back(callbacks: Iterable[Callback]) -> None:
    for callback in callbacks:
        callback()
