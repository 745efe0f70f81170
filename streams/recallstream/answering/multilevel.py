"""A multilevel feedback queue: users are sorted into levels by the time that their requests take.

Within a level users are served round-robin, a group of requests at a time. Each level has its own
share of the scheduler's time and its own capacity, so slow requests queue only behind slow ones.
"""

from bisect import bisect
from collections import deque
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from statistics import median_low

from recallstream.answering.pending import Pending

LEVEL_SECONDS = (0.004, 0.032, 0.256)
"""The CPU time of a request at which each level ends, and the next begins."""
COSTLY = 1_000
"""In `Question.cost`'s units, the most for a group. A request past it is taken to be slow."""

_CAPACITY = 10_240
"""The cost of all the requests that a level may have between their fetch and their delivery."""
_LIGHT_USERS, _SLOW_USERS = 256, 8
"""How many users' data the first level may hold, and each of the others."""
_GROUP_SECONDS = 1
_REMEMBERED = 10_000


def level_of(seconds: float) -> int:
    return bisect(LEVEL_SECONDS, seconds)


class Estimate:
    """The seconds that a request will take: the median of the last few, so no outlier moves it."""

    def __init__(self, length: int) -> None:
        self._last: deque[float] = deque(maxlen=length)
        self.seconds = 0.0

    def add(self, measured: list[float]) -> None:
        if measured:
            self._last.extend(measured)
            self.seconds = median_low(self._last)


@dataclass(eq=False)
class Flow[T: Pending]:
    """One user's requests, in order."""

    key: Hashable
    estimate: Estimate
    waiting: deque[T] = field(default_factory=deque)
    is_scheduled: bool = False
    """Whether it is in a level's queue, or has a group in progress."""

    @property
    def level(self) -> int:
        is_costly = bool(self.waiting) and self.waiting[0].cost > COSTLY
        return max(level_of(self.estimate.seconds), 2 * is_costly)


@dataclass(eq=False)
class Group[T: Pending]:
    """The first requests of a flow. They share one fetch."""

    flow: Flow[T]
    level: int
    requests: list[T]
    cost: int
    """The part of the level's capacity that it uses."""
    measured: list[float] = field(default_factory=list)
    """The CPU seconds of each that was scored."""


class MultilevelQueue[T: Pending]:
    """It does no I/O, and is for the event loop alone."""

    LEVELS = range(len(LEVEL_SECONDS) + 1)

    def __init__(self) -> None:
        self.flows: dict[Hashable, Flow[T]] = {}
        self._queues: list[deque[Flow[T]]] = [deque() for _ in self.LEVELS]
        self._free = [_CAPACITY for _ in self.LEVELS]
        self._usual = [Estimate(16) for _ in self.LEVELS]
        """For a user whom we have yet to time."""
        self._usual[0].add([0.0] * 16)  # Newcomers count as quick until most of them aren't.
        self._slow: dict[Hashable, Estimate] = {}
        """Those who were slow when they last asked."""

    def add(self, key: Hashable, pending: T) -> Flow[T]:
        if (flow := self.flows.get(key)) is None:
            flow = self.flows[key] = Flow(key, self._slow.pop(key, Estimate(2)))
        flow.waiting.append(pending)
        return flow

    def offer(self, flow: Flow[T]) -> None:
        """Call it whenever a flow has changed. It queues for a turn if it can use one."""
        if flow.is_scheduled or self.flows.get(flow.key) is not flow:
            return
        if not flow.waiting:
            self._forget(flow)
        elif flow.waiting[0].has_waited:
            flow.is_scheduled = True
            self._queues[flow.level].append(flow)

    def is_quick(self, level: int) -> bool:
        """The first level also has the users who are yet to be timed, so it may not be."""
        return not (level or level_of(self._usual[0].seconds))

    def can_take(self, level: int) -> bool:
        return self._free[level] > 0 and bool(self._queues[level])

    def take(self, level: int, most: int) -> list[Group[T]]:
        """The next groups that the level has capacity for. Each must be given back to `end`."""
        groups: list[Group[T]] = []
        least = _CAPACITY // (_SLOW_USERS if level else _LIGHT_USERS)
        while self.can_take(level) and len(groups) < most:
            flow = self._queues[level].popleft()
            requests = list(self._first_of(flow, level))
            cost = max(sum(pending.cost for pending in requests), least)
            self._free[level] -= cost
            groups.append(Group(flow, level, requests, cost))
        return groups

    def end(self, group: Group[T]) -> None:
        """What the group left unanswered goes back to the front of its flow."""
        flow = group.flow
        self._free[group.level] += group.cost
        self._usual[group.level].add(group.measured)
        flow.estimate.add(group.measured)
        flow.waiting.extendleft(p for p in reversed(group.requests) if not p.body and p.is_wanted)
        flow.is_scheduled = False
        self.offer(flow)

    def excess(self, level: int, seconds: float) -> list[T]:
        """Remove the requests that would wait behind more than `seconds` of work in a level.

        They are the newest, of whoever has the most waiting.
        """
        if self.is_quick(level):
            return []  # The ways in bound how many there are, and all are quick.
        alike = [each for each in self.flows.values() if each.waiting and each.level == level]
        work = sum(len(each.waiting) * self._seconds_of(each, level) for each in alike)
        removed = []
        while work > seconds:
            longest = max(reversed(alike), key=lambda each: len(each.waiting))
            work -= self._seconds_of(longest, level)
            if work > seconds:
                removed.append(longest.waiting.pop())
                self.offer(longest)
        return removed

    def clear(self) -> list[T]:
        """Remove every request that is in no group."""
        removed: list[T] = []
        for flow in list(self.flows.values()):
            removed += flow.waiting
            flow.waiting.clear()
            self.offer(flow)
        return removed

    def _first_of(self, flow: Flow[T], level: int) -> Iterator[T]:
        cost, seconds = 0, 0.0
        while flow.waiting and (pending := flow.waiting[0]).has_waited:
            if cost and (cost + pending.cost > COSTLY or seconds >= _GROUP_SECONDS):
                return
            cost, seconds = cost + pending.cost, seconds + self._seconds_of(flow, level)
            yield flow.waiting.popleft()

    def _seconds_of(self, flow: Flow[T], level: int) -> float:
        return flow.estimate.seconds or self._usual[level].seconds

    def _forget(self, flow: Flow[T]) -> None:
        del self.flows[flow.key]
        if level_of(flow.estimate.seconds):
            self._slow[flow.key] = flow.estimate
            if len(self._slow) > _REMEMBERED:
                del self._slow[next(iter(self._slow))]
