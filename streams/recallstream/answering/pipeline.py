"""The requests of one kind that came by one way in, from their arrival until their answers leave.

    submit → wait for earlier writes → queue → fetch → score → deliver

Each stage that calls a server does so for all that has reached it, and never waits for more.
"""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Generator, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import chain
from time import thread_time
from typing import Any

from recallstream.answering.answerer import Answerer
from recallstream.answering.multilevel import COSTLY, Flow, Group, MultilevelQueue, level_of
from recallstream.answering.pending import Pending
from recallstream.answering.scheduler import HIGH_PRIORITY, Job, Share
from recallstream.errors import Overloaded, Unreachable

_USERS_A_FETCH = 64


@dataclass(frozen=True)
class Policy:
    """How a way in wants its requests treated."""

    in_order: bool
    """Whether each user's answers must leave in the order of their requests."""
    linger: float
    """Seconds for which answers may be gathered while others are being scored."""
    server_seconds: float | None = None
    """How long Redis or Kafka may take. None leaves it to their clients."""
    queue_seconds: float | None = None
    """A request with more work than this ahead of it in its level is refused. None refuses none."""


class Pipeline[T: Pending]:
    """Each request that is submitted is delivered or failed, unless it is no longer wanted."""

    def __init__(
        self, answerer: Answerer, policy: Policy, deliver: Callable[[list[T]], Awaitable[None]]
    ) -> None:
        self._answerer, self._policy, self._deliver = answerer, policy, deliver
        self._question, self._context = answerer.question, answerer.context
        self._queue = MultilevelQueue[T]()
        self._shares = [
            Share(1 if level else HIGH_PRIORITY, policy.linger) for level in MultilevelQueue.LEVELS
        ]
        self._inline = Share(HIGH_PRIORITY, policy.linger, is_inline=True)
        self._arrived: list[tuple[T, Flow[T]]] = []
        # The scheduler's thread appends to these two.
        self._scored: deque[T] = deque()
        self._ended: deque[Group[T]] = deque()
        self._waiting, self._delivering = _Stage(self._wait_for_writes), _Stage(self._send)
        self._fetching = [_Stage(partial(self._fetch, level)) for level in MultilevelQueue.LEVELS]
        self._priority = ExitStack()

    def submit(self, pending: T) -> None:
        """The mirror must be loaded."""
        if not self._queue.flows:
            self._priority.enter_context(self._context.priority.answering())
        pending.cost = 1 if pending.refusal else self._question.cost(pending.request)
        user = pending.request.user_id
        # Where order is free, a user's small requests need not wait for their large ones.
        key = (
            pending if user is None else (user, not self._policy.in_order and pending.cost > COSTLY)
        )
        flow = self._queue.add(key, pending)
        self._arrived.append((pending, flow))
        self._shed(flow.level)
        self._waiting.start()

    def close(self) -> None:
        for stage in (self._waiting, *self._fetching, self._delivering):
            stage.close()
        self._priority.close()

    async def _wait_for_writes(self) -> None:
        """Nothing joins a wait that has begun, so its watermarks are read after each arrival."""
        while self._arrived:
            arrived, self._arrived = self._arrived, []
            try:
                is_needed = any(p.is_wanted and p.needs_scoring for p, _ in arrived)
                watermarks = await self._answerer.freshness.wait() if is_needed else None
            except Exception as error:
                self._fail([], error)
                continue
            for pending, flow in arrived:
                pending.watermarks, pending.has_waited = watermarks, True
                self._queue.offer(flow)
            self._advance()

    async def _fetch(self, level: int) -> None:
        while groups := self._queue.take(level, _USERS_A_FETCH):
            try:
                await self._schedule(groups, level)
            except Exception as error:
                self._fail(groups, error)
            self._advance()

    async def _schedule(self, groups: list[Group[T]], level: int) -> None:
        to_score = [[p for p in g.requests if p.is_wanted and p.needs_scoring] for g in groups]
        fetched, reached = None, None
        if requests := [pending.request for pending in chain.from_iterable(to_score)]:
            asking = self._question.fetch(self._context.store, requests)
            fetched, reached = await self._in_time("Redis", asking)
        for group, some in zip(groups, to_score, strict=True):
            is_inline = self._queue.is_quick(level)
            for pending in some:
                pending.reached = reached
                is_inline = is_inline and self._question.is_small(pending.request, fetched)
            share = self._inline if is_inline else self._shares[level]
            self._answerer.mirror.scheduler.submit(share, [self._score(group, fetched)])

    def _score(self, group: Group[T], fetched: Any) -> Job:
        for pending in group.requests:
            if not pending.is_wanted:
                continue
            is_timed = pending.needs_scoring
            seconds = yield from _timed(self._answerer.score(pending, fetched))
            self._scored.append(pending)
            if is_timed:
                group.measured.append(seconds)
            if pending is group.requests[-1] or level_of(seconds) > group.level:
                break  # The rest may belong in another level.
            yield self._delivering.start
        self._ended.append(group)
        yield self._delivering.start

    async def _send(self) -> None:
        """A group ends when its answers have left. That bounds memory, and keeps a user's order."""
        while self._scored or self._ended:
            # In this order, since a group's answers are appended before it is.
            ended, scored = _drain(self._ended), _drain(self._scored)
            if requests := [pending for pending in scored if pending.is_wanted]:
                try:
                    await self._in_time("Kafka", self._answerer.finish(requests))
                    await self._deliver(requests)
                except Exception as error:
                    for pending in requests:
                        pending.fail(error)
            for group in ended:
                self._queue.end(group)
            for level in {each for group in ended for each in (group.level, group.flow.level)}:
                self._shed(level)
            self._advance()

    def _advance(self) -> None:
        for level, stage in enumerate(self._fetching):
            if self._queue.can_take(level):
                stage.start()
        if not self._queue.flows:
            self._priority.close()

    def _shed(self, level: int) -> None:
        if seconds := self._policy.queue_seconds:
            for pending in self._queue.excess(level, seconds):
                reason = f"Over {seconds:g} s of requests as slow as this one are waiting."
                pending.fail(Overloaded(f"{reason} Ask less often, or add workers."))

    def _fail(self, groups: list[Group[T]], error: Exception) -> None:
        """Those behind would only meet the same fault, each after its own wait."""
        for pending in [*(p for group in groups for p in group.requests), *self._queue.clear()]:
            pending.fail(error)
        for group in groups:
            self._queue.end(group)
        self._advance()

    async def _in_time[Item](self, server: str, call: Awaitable[Item]) -> Item:
        try:
            async with asyncio.timeout(self._policy.server_seconds):
                return await call
        except TimeoutError:
            raise Unreachable(f"{server}: no reply in time") from None


class _Stage:
    """Runs a function that works until it finds nothing to do, and never two at once."""

    def __init__(self, work: Callable[[], Any]) -> None:
        self._work = work
        self._task: asyncio.Task[None] | None = None
        self._is_closed = False

    def start(self) -> None:
        if not self._is_closed and (self._task is None or self._task.done()):
            self._task = asyncio.create_task(self._work())

    def close(self) -> None:
        self._is_closed = True
        if self._task:
            self._task.cancel()


def _timed(steps: Iterator[None]) -> Generator[None, None, float]:
    """Take the steps, and return the CPU seconds that they used."""
    seconds = -thread_time()
    for _ in steps:
        seconds += thread_time()
        yield
        seconds -= thread_time()
    return seconds + thread_time()


def _drain[Item](queue: deque[Item]) -> list[Item]:
    return [queue.popleft() for _ in range(len(queue))]
