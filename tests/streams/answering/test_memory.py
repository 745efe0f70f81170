import asyncio
import gc
import mmap
import platform
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from recallmodels import rating, recall
from recallmodels.times import as_datetimes
from recallstream.answering.models import Models
from recallstream.app import running_worker
from recallstream.settings import Settings, load_settings
from recallstream.store.layout import UserHasher
from recallstream.store.reads import StoredItem
from tests.servers.stack import eventually

ITEMS = 300


def add_and_erase(models, season):
    """Items with ids, terms, attributes and users of their own. Returns the memory they took."""
    before = held()
    ids = [f"{'long-' * 10}{season}-{n}" for n in range(ITEMS)]
    for n, name in enumerate(ids):
        content = {
            "text": f"{name.replace('-', 'x') * 2} teapots",  # Too long for the cache of words.
            "features": {name: 1.5},
            "embedding": np.ones(16 + season, np.float32),
            "attributes": {"price": n, name: True},
        }
        models.put_items([StoredItem(name, content, None)])
    users, times = np.arange(ITEMS, dtype=np.uint64) + season * ITEMS, np.full(ITEMS, season)
    models.rate(users, ids, np.arange(ITEMS), np.full(ITEMS, 4.0), times)
    models.crowd.add(users, ids, as_datetimes(times), np.ones(ITEMS, np.bool_))
    taken = held() - before
    models.put_items(StoredItem(name, None, season) for name in ids)
    models.forget(b"", [(name, season) for name in ids])
    return taken


def held():
    sys._clear_internal_caches()  # The method cache holds names that numba makes for each call.
    gc.collect()
    return tracemalloc.get_traced_memory()[0]


def test_the_memory_of_erased_items_is_used_again():
    rating.warm_up()
    recall.warm_up()
    models = Models(Settings(), UserHasher("key"))
    add_and_erase(Models(Settings(), UserHasher("key")), 0)  # Fills numpy's and numba's caches.
    tracemalloc.start()
    try:
        first = add_and_erase(models, 1)
        add_and_erase(models, 2)
        before = held()
        for season in (3, 4):
            add_and_erase(models, season)
        kept = (held() - before) / (2 * ITEMS)
    finally:
        tracemalloc.stop()
    assert first / ITEMS > 1_500
    assert kept < 60, "bytes an item, where only its tombstone should stay"
    assert (len(models.catalogue), len(models.ratings), len(models.crowd)) == (0, 0, 0)


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc keeps freed memory")
async def test_an_idle_worker_hands_back_what_a_burst_has_freed(stack):
    def resident():
        return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE

    async with running_worker(load_settings(**stack.given, http="127.0.0.1:0")) as app:
        await app.until_ready()
        blocks = [b"x" * 50_000 for _ in range(4_000)]
        most = resident() - 100_000_000
        blocks = blocks[::-10]  # What stays keeps the heap from shrinking by itself.
        await asyncio.to_thread(eventually, lambda: resident() < most)
