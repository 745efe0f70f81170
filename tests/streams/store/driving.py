"""Write to a store and ask its models, with no Kafka between."""

import asyncio
import json

from recallmodels.recall import Catalogue
from recallmodels.recall.history import SHOWN, TAKEN
from recallmodels.scale import Scale
from recallstream.answering.context import Context
from recallstream.answering.history import history_of
from recallstream.answering.mirror import Mirror
from recallstream.answering.service import questions_of
from recallstream.events import PredictionRequest, Trigger
from recallstream.events.fields import now
from recallstream.events.kinds import KINDS
from recallstream.events.reader import EventReader
from recallstream.store.histories import read_histories

PARTITION = "events:0"
_ASKED_AT = now()


async def apply(store, *events):
    """Store events, given as JSON values, as the next ones of a partition."""
    reader, start = EventReader(store.settings.scale), (await store.positions()).get(PARTITION, 0)
    for first in range(0, len(events), 1_000):
        changes, batch = store.changes(), events[first : first + 1_000]
        for event in batch:
            changes.add(*reader.read(KINDS[event["type"]], json.dumps(event), now()))
        await store.write(changes, [(PARTITION, start + first, start + first + len(batch))])


async def start_mirror(closing, store):
    questions = list(questions_of(store.settings).values())
    mirror = Mirror(Context(store.settings, store, publisher=None), questions)
    await closing.enter_async_context(mirror)
    await asyncio.wait_for(mirror.is_loaded.wait(), 200)
    return mirror


async def caught_up(store, mirror):
    positions = await store.positions()
    async with asyncio.timeout(60):
        while mirror.positions != positions:
            await mirror.moved.wait()
    return mirror.models


def scored(models, request, time, fetched=None):
    steps = questions_of(models.settings)[KINDS[request.type]].score(models, request, time, fetched)
    try:
        while True:
            next(steps)
    except StopIteration as end:
        return end.value


async def predict(store, mirror, user_id, item_id, **fields):
    """The one prediction, as (rating, support)."""
    request = PredictionRequest(request_id="r", user_id=user_id, item_ids=[item_id], **fields)
    models = await caught_up(store, mirror)
    answer = await mirror.compute(scored, models, request, _ASKED_AT)
    [found] = answer.predictions
    return round(found.rating, 7), found.support


async def recall(store, mirror, user_id, item_id, **fields):
    """Each recalled item's distance, which is None if the trigger has no content."""
    trigger = Trigger(request_id="r", user_id=user_id, item_id=item_id, **fields)
    models = await caught_up(store, mirror)
    histories, _ = await read_histories(store, [user_id])
    answer = await mirror.compute(scored, models, trigger, now(), histories)
    return {each.item_id: each.distance and round(each.distance, 7) for each in answer.items}


def rows_in(stored, cap):
    """The recommendations that a request would use, as sorted (time, taken, item id)."""
    history = history_of(stored, cap, Scale())
    _, times, kinds, _ = history.rows(Catalogue())
    rows = zip(times.tolist(), kinds.tolist(), history.item_ids, strict=True)
    return sorted((time, bool(kind & TAKEN), item) for time, kind, item in rows if kind & SHOWN)


async def stored_rows(store, user_id):
    histories, _ = await read_histories(store, [user_id])
    return rows_in(histories[user_id], store.settings.history_cap)


def every_byte(client):
    """All keys and values in a Redis, end to end."""
    readers = {
        b"hash": client.hgetall,
        b"list": lambda key: client.lrange(key, 0, -1),
        b"zset": lambda key: client.zrange(key, 0, -1),
        b"stream": client.xrange,
    }

    def flat(value):
        if isinstance(value, bytes):
            return value
        return b"\n".join(map(flat, value.items() if isinstance(value, dict) else value))

    return flat([(key, readers[client.type(key)](key)) for key in client.scan_iter(count=1_000)])
