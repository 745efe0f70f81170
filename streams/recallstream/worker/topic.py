"""A kind of Faust topic, whose stream is the batch reader's."""

from collections.abc import AsyncIterator, Callable
from typing import Any, NoReturn, Self

import faust

from recallstream.answering.context import Context
from recallstream.kafka.reader import Batch, BatchReader, Placement, Subscription

type PlacementType = Callable[[Context, Subscription], Placement]


class BatchTopic(faust.Channel[Batch]):
    """Serves one agent, which joins its consumer group when it asks for its first batch."""

    _batches: AsyncIterator[Batch]

    def __init__(
        self, app: faust.App, subscription: Subscription, placement: PlacementType
    ) -> None:
        super().__init__(app, is_iterator=True)
        self.subscription, self._placement = subscription, placement

    def open(self, context: Context) -> BatchReader:
        """Make the reader. The app starts and stops it."""
        placement = self._placement(context, self.subscription)
        reader = BatchReader(context.settings, self.subscription, placement, context.health)
        self._batches = reader.batches()
        return reader

    def get_topic_name(self) -> str:
        return "\n".join(self.subscription.topics)

    def clone(self, **_options: Any) -> Self:
        """Faust gives each agent a copy of a channel. There is one reader, so none is made."""
        return self

    async def put(self, value: object) -> NoReturn:
        """`send` and sinks end here. A channel would keep the message in memory, unread."""
        raise NotImplementedError("This topic only reads. Use `app.context.publisher.deliver`.")

    async def __anext__(self) -> Batch:  # type: ignore[override]
        return await anext(self._batches)
