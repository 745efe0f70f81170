"""A Faust app whose topics are read in batches, with the services that its agents rely on."""

import asyncio
import logging
from collections.abc import Awaitable, Iterable
from typing import Any

import faust
from aiokafka import TopicPartition
from faust.app import BootStrategy
from mode import CrashingSupervisor, ServiceT

from recallstream.answering.context import Context
from recallstream.answering.service import Answering, questions_of
from recallstream.events.kinds import KINDS
from recallstream.kafka.connection import started
from recallstream.kafka.publisher import open_publisher
from recallstream.kafka.reader import BatchReader, Subscription
from recallstream.kafka.topics import ensure_topics
from recallstream.registry.schemas import schemas_of
from recallstream.settings import Settings
from recallstream.store.connection import connect
from recallstream.store.store import Store
from recallstream.worker.placement import FromCommit, accept_loss
from recallstream.worker.topic import BatchTopic, PlacementType
from recallstream.worker.upkeep import Upkeep


class _NoBuiltInServices(BootStrategy):
    """Faust's consumer, tables and web server stay off. `WorkerApp.on_start` adds ours."""

    def producer_only(self) -> Iterable[ServiceT]:
        return ()


class WorkerApp(faust.App):
    """Making one needs no server. `context` and `answering` exist once it has started.

    An error that is no passing fault, in any agent or service, crashes the whole app.
    """

    logger = logging.getLogger("faust.app")
    producer_only = True
    BootStrategy = _NoBuiltInServices

    context: Context
    answering: Answering

    def __init__(self, settings: Settings, **options: Any) -> None:
        super().__init__(
            "recallstream",
            broker=[f"kafka://{server.strip()}" for server in settings.kafka.split(",")],
            agent_supervisor=CrashingSupervisor,
            web_enabled=False,
            **options,
        )
        self.settings = settings
        self._readers: dict[str, BatchReader] = {}
        self._groups: set[str] = set()
        self._connecting: asyncio.Task[Any] | None = None

    def topic(  # type: ignore[override]
        self, *topics: str, group: str, batch_size: int = 500, start: PlacementType = FromCommit
    ) -> BatchTopic:
        """Topics for one agent to read, as the consumer group `group` under the prefix."""
        if group in self._groups:
            raise ValueError(f"The group {group!r} is another agent's. Give this one its own.")
        self._groups.add(group)
        return BatchTopic(self, Subscription(group, topics, batch_size), start)

    async def on_first_start(self) -> None:
        """Faust would make a data folder here, for tables."""

    async def on_start(self) -> None:
        self._connecting = asyncio.current_task()
        try:
            await self._connect()
        finally:
            self._connecting = None

    async def _connect(self) -> None:
        """Connect, refusing at once if a setting or a server is unfit."""
        self.finalize()
        settings, questions = self.settings, questions_of(self.settings)
        # For its errors. A registry that is down keeps no worker from starting.
        schemas_of(settings)
        store = Store(await self.add_async_context(connect(settings)), settings)
        cluster = await ensure_topics(settings)
        cluster.check_session_timeout(settings)
        await store.open(create=True)
        publisher = await self.add_async_context(open_publisher(settings))
        self.context = context = Context(settings, store, publisher)
        self.answering = Answering(context, questions)
        for agent in self.agents.values():
            if isinstance(topic := agent.channel, BatchTopic):
                self._readers[topic.subscription.group] = reader = topic.open(context)
                await self.add_async_context(started(reader.consumer, settings))
        if settings.accept_loss:
            await accept_loss(context)
        # Faust starts these in order, and stops them in reverse.
        self.add_dependency(Upkeep(context, self.answering.mirror, self._is_sweeper))
        if self.answering.mirror:
            self.add_dependency(self.answering.mirror)
        self.add_dependency(self.agents)

    async def on_stop(self) -> None:
        """Let each agent finish its batch and commit, so that the next owner repeats nothing."""
        # Faust would let a start go on, and close its connections under it. The task may outlive
        # its connecting, so the wait for it is bounded.
        while connecting := self._connecting:
            connecting.cancel()
            await asyncio.wait([connecting], timeout=1)
        await asyncio.gather(*(reader.stop() for reader in self._readers.values()))
        # Left to their manager, agents are cancelled first, and take that for a crash.
        await asyncio.gather(*(agent.stop() for agent in self.agents.values()))
        await super().on_stop()

    def _is_sweeper(self) -> bool:
        """Exactly one worker holds this partition, which saves electing one to sweep."""
        first = TopicPartition(self.settings.topic(KINDS["erasure"].topic), 0)
        return "ingest" in self._readers and first in self._readers["ingest"].consumer.assignment()

    async def during(self, work: Awaitable[Any]) -> Any:
        """Await `work`, unless the app crashes first: then raise its error."""
        waited = await self.wait(work)
        if waited.stopped:
            raise self.crash_reason or asyncio.CancelledError
        return waited.result

    async def until_ready(self) -> None:
        while not self.context.health.is_ready:
            await self.during(asyncio.sleep(0.02))

    async def forever(self) -> None:
        await self.during(asyncio.Future())
