"""The console's bounded sample of the trials."""

import random
import time
from datetime import timedelta

from recallstream.store.experiments import experiment_results, sampled_results
from recallstream.store.sweep import sweep
from tests.servers.stack import erasure
from tests.streams.store.driving import apply

NOW = round(time.time())
USERS = [f"u{n}" for n in range(450)]


def trials_of(user_id, at=NOW):
    chance = random.Random(user_id)
    arm = {"experiment": "e", "method": chance.choice(["blend", "similarity"])}
    for n in range(chance.randint(1, 9)):
        asked = {"request_id": f"r{n}", "user_id": user_id, "time": at - n}
        yield {"type": "exposure"} | asked | arm
        if chance.random() < 0.3:
            yield {"type": "feedback", "item_id": "x"} | asked


EVENTS = [event for user_id in USERS for event in trials_of(user_id)]


async def test_within_its_bounds_the_sample_is_everyone(make_store):
    store = await make_store(shards=3)
    await apply(store, *EVENTS)

    sample = await sampled_results(store)

    assert (sample.users_read, sample.users) == (450, 450)
    assert sample.results == await experiment_results(store)


async def test_beyond_them_it_is_the_lowest_hashes_whatever_the_order_and_shards(make_store):
    one, many, only = [await make_store(prefix=f"p{n}.", hash_key="k", shards=n) for n in (1, 4, 2)]
    await apply(one, *EVENTS)
    await apply(many, *random.Random(0).sample(EVENTS * 2, 2 * len(EVENTS)))
    lowest = sorted(USERS, key=one.hasher)[:250]
    theirs = [event for user_id in lowest for event in trials_of(user_id)]
    await apply(only, *theirs)

    for store in (one, many):
        for bound in ({"most_users": 250}, {"rows": len(theirs)}):
            sample = await sampled_results(store, **bound)
            assert (sample.users_read, sample.users) == (250, 450)
            assert sample.results == await experiment_results(only)


async def test_erased_and_expired_users_leave_it(make_store):
    store = await make_store()
    await apply(store, *trials_of("ann"), *trials_of("bob"), *trials_of("old", NOW - 200_000))
    await apply(store, erasure(user_id="bob", time=NOW), *trials_of("cy"))
    await apply(store, *trials_of("bob"))
    later = await make_store(retention=timedelta(days=1))

    before = await sampled_results(later)
    await sweep(later.first, expired=True)
    after = await sampled_results(later)

    assert (before.users, after.users) == (3, 2)
    assert before.results == after.results
    assert sum(arm.users for arm in after.results.experiments["e"].arms) == 2
