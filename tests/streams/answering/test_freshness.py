"""Who waits for earlier writes, and who is told at once that they are missing."""

import asyncio
from types import SimpleNamespace

import pytest

from recallstream.answering import freshness as module
from recallstream.answering.context import Context
from recallstream.answering.freshness import Freshness
from recallstream.kafka.publisher import Outgoing, open_publisher
from recallstream.kafka.topics import ensure_topics


class Rig:
    """A real topic, and models whose positions the test moves."""

    def __init__(self, settings, publisher, topic):
        self._publisher, self._topic = publisher, topic
        self.mirror = SimpleNamespace(positions={}, moved=self)
        self.waiting, self._moved = asyncio.Event(), asyncio.Event()
        self.freshness = Freshness(Context(settings, None, publisher), self.mirror, [topic])

    async def wait(self):
        self.waiting.set()
        await self._moved.wait()

    async def write(self, count=1):
        sent = await self._publisher.deliver([Outgoing(self._topic, b"{}", b"key")] * count)
        return await self._publisher.as_positions(sent)

    def reach(self, positions):
        self.mirror.positions = positions
        self._moved.set()
        self._moved = asyncio.Event()
        self.waiting.clear()


@pytest.fixture
async def rig(stack, request):
    stack.given["max_wait"] = getattr(request, "param", 60)
    await ensure_topics(stack.settings, [topic := stack.prefix + "erasures"])
    async with open_publisher(stack.settings) as publisher:
        await publisher.readable([topic])  # The first is slow, so a worker too makes it early.
        yield Rig(stack.settings, publisher, topic)


async def test_a_request_waits_for_the_writes_before_it_and_for_no_later_one(rig):
    first, second = await rig.write(), await rig.write()
    asking = asyncio.create_task(rig.freshness.wait())
    await rig.waiting.wait()
    await rig.write()

    rig.reach(first)
    await rig.waiting.wait()
    assert not asking.done()
    rig.reach(second)
    assert (await asking).items() >= second.items()


@pytest.mark.parametrize("rig", [0.05], indirect=True)
async def test_after_one_wait_in_vain_nobody_waits_until_that_gap_is_closed(rig):
    gap = await rig.write()
    assert (await rig.freshness.wait(), rig.waiting.is_set()) == (None, True)

    rig.reach({})
    await rig.write()
    assert (await rig.freshness.wait(), rig.waiting.is_set()) == (None, False)

    rig.reach(gap)
    assert (await rig.freshness.wait(), rig.waiting.is_set()) == (None, True)


async def test_nobody_waits_for_more_than_ingest_could_store_in_time(rig, monkeypatch):
    monkeypatch.setattr(module, "_HOPELESS_PER_SECOND", 1)
    ends = await rig.write(61)

    assert (await rig.freshness.wait(), rig.waiting.is_set()) == (None, False)
    rig.reach(ends)
    assert await rig.freshness.wait()
