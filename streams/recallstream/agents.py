"""The three Faust agents. Each takes whole batches, and has a consumer group of its own.

A batch is committed when its `with` block has ended and its answers are delivered, so a crash at
any step repeats work and loses none. Repeating a write changes nothing, and a request is answered
at least once.
"""

from contextlib import closing

import faust

from recallstream.events.kinds import PREDICTION_REQUEST, TRIGGER, RequestKind
from recallstream.kafka.reader import Batch
from recallstream.store.changes import FULL
from recallstream.worker.app import WorkerApp
from recallstream.worker.placement import FromStore
from recallstream.worker.refusals import Refusals
from recallstream.worker.requests import Requests
from recallstream.worker.writes import WriteDecoder

Batches = faust.StreamT[Batch]


def declare_agents(app: WorkerApp) -> None:
    """Give the app the agent of each of its roles."""
    settings = app.settings
    writes = app.topic(*settings.write_topics, group="ingest", batch_size=8 * FULL, start=FromStore)
    triggers = app.topic(*settings.topics_of(TRIGGER), group="recall", batch_size=100)
    prediction_requests = app.topic(
        *settings.topics_of(PREDICTION_REQUEST), group="predict", batch_size=100
    )

    @app.agent(writes, name="ingest")
    async def ingest(batches: Batches) -> None:
        """Merge events into Redis."""
        context, decoder = app.context, WriteDecoder(app.context)
        async for batch in batches:
            with batch as slices:
                refusals = Refusals(context)
                changes = decoder.decode(slices, refusals)
                await context.store.write_all(changes)
                await refusals.deliver()
                for piece in slices:
                    context.metrics.ingested.labels(piece.partition.topic).inc(len(piece.records))

    async def answer(kind: RequestKind, batches: Batches) -> None:
        with closing(Requests(await app.answering.when_loaded(kind))) as requests:
            async for batch in batches:
                with batch as slices:
                    refusals = Refusals(app.context)
                    await requests.take(batch, slices, refusals)
                    await refusals.deliver()

    @app.agent(triggers, name="recall")
    async def recall(batches: Batches) -> None:
        """Answer triggers."""
        await answer(TRIGGER, batches)

    @app.agent(prediction_requests, name="predict")
    async def predict(batches: Batches) -> None:
        """Predict ratings."""
        await answer(PREDICTION_REQUEST, batches)

    for role in set(app.agents).difference(settings.role):
        del app.agents[role]
