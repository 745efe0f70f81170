"""The results of live tests, from the exposures and feedback in the store."""

import asyncio
import json
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from heapq import merge
from itertools import accumulate, islice

from recallmodels.experiments import ExperimentResult, compare_arms
from recallstream.store.layout import decode_row
from recallstream.store.reads import scan_lists
from recallstream.store.store import Store

# A page is decoded on the event loop, between answers.
_USERS_A_PAGE, _ROWS_A_PAGE = 200, 2_000


@dataclass(frozen=True)
class Results:
    experiments: dict[str, ExperimentResult]
    unmatched: int


@dataclass(frozen=True)
class Sample:
    """The results for `users_read` of the `users` who have trials."""

    results: Results
    users_read: int
    users: int


@dataclass
class Trials:
    horizon: int
    """Rows up to this time are past retention, and only await the sweep."""
    outcomes: defaultdict[str, defaultdict[str, list[tuple[int, int]]]] = field(
        default_factory=lambda: defaultdict(lambda: defaultdict(list))
    )
    """Experiment → method → (answers shown, answers taken) for each user."""
    unmatched: int = 0
    """Requests with feedback that no experiment answered."""

    def add_user(self, rows: Iterable[bytes]) -> None:
        """Sets of request ids count each answer and its feedback once, however often they came."""
        shown: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
        taken = set()
        live = (text for time, _, text in map(decode_row, rows) if time > self.horizon)
        for request_id, *arm in map(json.loads, live):
            if arm:
                shown[arm[0], arm[1]].add(request_id)
            else:
                taken.add(request_id)
        for (experiment, method), requests in shown.items():
            self.outcomes[experiment][method].append((len(requests), len(requests & taken)))
        self.unmatched += len(taken.difference(*shown.values()))


async def experiment_results(store: Store) -> Results:
    """From every trial."""
    trials, seen = Trials(store.horizon), set()
    for shard in store.shards:
        async for user, rows in scan_lists(shard, shard.keys.trials):
            if user not in seen:
                seen.add(user)
                trials.add_user(rows)
    return await _compared(trials)


async def sampled_results(store: Store, most_users: int = 10_000, rows: int = 50_000) -> Sample:
    """From users in the order of their hashes, until there are `most_users` or that many `rows`.

    The hash is keyed, and owes nothing to a user's arm or takes, so the sample is a random one and
    its intervals hold. It is the same for any order of events and any number of shards.
    """
    pipeline = store.redis.pipeline(transaction=False)
    for shard in store.shards:
        pipeline.zcard(shard.keys.trial_users).zrange(shard.keys.trial_users, 0, most_users - 1)
    replies = await pipeline.execute()
    users = list(islice(merge(*replies[1::2]), most_users))
    trials, users_read = Trials(store.horizon), 0
    while rows > 0 and (page := users[users_read : users_read + _USERS_A_PAGE]):
        keys = [store.shard_of_user(user).keys.trials + user for user in page]
        for stored in await _first_lists(store, keys, min(rows, _ROWS_A_PAGE)):
            trials.add_user(stored)
            users_read, rows = users_read + 1, rows - len(stored)
    return Sample(await _compared(trials), users_read, sum(replies[::2]))


async def _first_lists(store: Store, keys: list[bytes], rows: int) -> list[list[bytes]]:
    """Whole lists, up to the one with which they come to `rows`."""
    pipeline = store.redis.pipeline(transaction=False)
    for key in keys:
        pipeline.llen(key)
    totals = list(accumulate(await pipeline.execute()))
    for key in keys[: bisect_left(totals, rows) + 1]:
        pipeline.lrange(key, 0, -1)
    return list(await pipeline.execute())


async def _compared(trials: Trials) -> Results:
    compared = {
        name: await asyncio.to_thread(compare_arms, arms)
        for name, arms in sorted(trials.outcomes.items())
    }
    return Results(compared, trials.unmatched)
