"""A running worker's crowd equals a fresh one's, whatever Redis has dropped or promoted."""

import time

import pytest

from recallstream.events import Trigger
from recallstream.events.fields import SECOND, now
from recallstream.store.histories import StoredHistory
from recallstream.store.sweep import sweep
from tests.servers.stack import erasure, rating, recommendation
from tests.streams.store.driving import apply, caught_up, scored, start_mirror

DAY = 86_400
THEN = round(time.time()) - 10 * DAY


def visit(user_id, *item_ids, at=THEN, taken=True):
    return [recommendation(user_id, i, taken=taken, time=at + n) for n, i in enumerate(item_ids)]


def evidence(models):
    """What a newcomer to "tent" is offered because of it."""
    trigger = Trigger(request_id="r", user_id="new", item_id="tent", among="new", explain=True)
    answer = scored(models, trigger, (THEN + 10 * DAY) * SECOND, {"new": StoredHistory()})
    return {each.item_id: round(each.score, 9) for each in answer.items if each.because}


@pytest.fixture
def agreed(closing):
    async def agreed(store, running):
        found = await running.compute(evidence, await caught_up(store, running))
        fresh = await start_mirror(closing, store)
        assert await fresh.compute(evidence, fresh.models) == found
        assert len(fresh.models.crowd) == len(running.models.crowd)
        return set(found)

    return agreed


@pytest.mark.parametrize(
    "ending",
    [
        [erasure(user_id="b", time=THEN + 1)],
        [erasure(item_id="peg", time=THEN + 1)],
        visit("b", "x", "y", "z", at=THEN + DAY),
    ],
    ids=["the user is erased", "the item is erased", "the cap trims the takes"],
)
async def test_a_pair_needs_two_users_and_ends_when(make_store, closing, agreed, ending):
    store = await make_store(history_cap=3)
    running = await start_mirror(closing, store)

    await apply(store, *visit("a", "tent", "peg"), *visit("c", "tent", at=THEN - DAY))
    assert await agreed(store, running) == set()
    await apply(store, *visit("b", "tent", "peg"))
    assert await agreed(store, running) == {"peg"}
    await apply(store, *ending)
    assert await agreed(store, running) == set()


async def test_a_rating_is_a_take_until_it_is_withdrawn(make_store, closing, agreed):
    store = await make_store()
    running = await start_mirror(closing, store)

    await apply(store, *(rating(u, i, 5, time=THEN) for u in "ab" for i in ("tent", "peg")))
    assert await agreed(store, running) == {"peg"}
    await apply(store, rating("b", "peg", None, time=THEN + 1))
    assert await agreed(store, running) == set()


@pytest.mark.parametrize("cause", ["an erasure", "retention"])
async def test_untaken_rows_count_only_while_their_user_has_no_take(
    make_store, closing, agreed, monkeypatch, cause
):
    store = await make_store(retention=30 * DAY)
    running = await start_mirror(closing, store)
    await apply(store, *(row for u in "ab" for row in visit(u, "tent", "peg", taken=False)))
    assert await agreed(store, running) == {"peg"}

    await apply(store, *visit("b", "old", at=THEN - 15 * DAY))
    assert await agreed(store, running) == set()

    if cause == "an erasure":
        await apply(store, erasure(user_id="b", time=THEN - DAY))
    else:
        monkeypatch.setattr("recallstream.store.shard.now", lambda: now() + 10 * DAY * SECOND)
        await sweep(store.first, expired=True)
        await apply(store, rating("z", "z", None))  # So that there is a position to wait for.
    assert await agreed(store, running) == {"peg"}
