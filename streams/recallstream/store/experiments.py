"""The results of live tests, from the exposures and feedback in the store."""

import asyncio
import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from recallmodels.experiments import ExperimentResult, compare_arms
from recallstream.store.layout import decode_row
from recallstream.store.reads import scan_lists
from recallstream.store.store import Store


@dataclass(frozen=True)
class Results:
    experiments: dict[str, ExperimentResult]
    unmatched: int


async def experiment_results(store: Store) -> Results:
    trials = await read_trials(store)
    compared = {
        name: await asyncio.to_thread(compare_arms, arms)
        for name, arms in sorted(trials.outcomes.items())
    }
    return Results(compared, trials.unmatched)


@dataclass
class Trials:
    outcomes: defaultdict[str, defaultdict[str, list[tuple[int, int]]]] = field(
        default_factory=lambda: defaultdict(lambda: defaultdict(list))
    )
    """Experiment → method → (answers shown, answers taken) for each user."""
    unmatched: int = 0
    """Requests with feedback that no experiment answered."""

    def add_user(self, rows: Iterable[list[str]]) -> None:
        """Sets of request ids count each answer and its feedback once, however often they came."""
        shown: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
        taken = set()
        for request_id, *arm in rows:
            if arm:
                shown[arm[0], arm[1]].add(request_id)
            else:
                taken.add(request_id)
        for (experiment, method), requests in shown.items():
            self.outcomes[experiment][method].append((len(requests), len(requests & taken)))
        self.unmatched += len(taken.difference(*shown.values()))


async def read_trials(store: Store) -> Trials:
    trials, seen, horizon = Trials(), set(), store.horizon
    for shard in store.shards:
        async for user, rows in scan_lists(shard, shard.keys.trials):
            if user not in seen:
                seen.add(user)
                decoded = map(decode_row, rows)
                trials.add_user(json.loads(text) for time, _, text in decoded if time > horizon)
    return trials
