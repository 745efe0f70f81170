"""What the service must know to answer one kind of request. Nothing else branches on the kind."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Generator, Iterable, Sequence
from typing import ClassVar

from recallstream.answering.models import Models, Part
from recallstream.errors import BadEvent
from recallstream.events import Answer, Request, Write
from recallstream.events.kinds import RequestKind
from recallstream.events.positions import Positions
from recallstream.runtime.metrics import Metrics
from recallstream.settings import Settings
from recallstream.store.store import Store

_ANSWER_COST, _EXPLANATION_COST = 5, 5


class Question[Asked: Request, Fetched, Answered: Answer](ABC):
    kind: ClassVar[RequestKind]
    methods: ClassVar[Collection[str]]
    depends_on: ClassVar[tuple[str, ...]]
    """The types of write that an answer must reflect, or else be stale."""
    reads: ClassVar[tuple[Part, ...]]
    """What a worker must hold in memory to score it."""

    def __init__(self, settings: Settings) -> None:
        """Raises `RecallstreamError` if the settings name a method or weight that isn't one."""
        self.settings = settings

    @abstractmethod
    def warm_up(self) -> None:
        """Compile the kernels, so that no request has to."""

    def check(self, request: Asked) -> None:
        """Raises `BadEvent` for what the schema lets through, but scoring can't answer."""
        if request.method is not None and request.method not in self.methods:
            reason = f"method: {request.method!r:.80} is not one of {', '.join(self.methods)}"
            raise BadEvent("invalid_field", reason)

    @abstractmethod
    def size(self, request: Asked) -> int:
        """The most items that the answer can have."""

    def cost(self, request: Asked) -> int:
        """The work and memory of one answer, in units of one plain item."""
        return _ANSWER_COST + self.size(request) * (1 + _EXPLANATION_COST * bool(request.explain))

    @abstractmethod
    async def fetch(
        self, store: Store, requests: Sequence[Asked]
    ) -> tuple[Fetched, Positions | None]:
        """What scoring needs from Redis and, if it was asked, the positions that it had reached."""

    @abstractmethod
    def is_small(self, request: Asked, fetched: Fetched) -> bool:
        """Whether its size rules out a step so long that it would stall the event loop."""

    @abstractmethod
    def score(
        self, models: Models, request: Asked, time: int, fetched: Fetched
    ) -> Generator[None, None, Answered]:
        """Return the answer for the moment `time` (µs). Whatever it raises is a bug.

        The scheduler runs it, and it yields wherever others may be given a turn.
        """

    def writes_caused(self, answer: Answered, time: int) -> Iterable[Write]:
        """Events to publish before the answer leaves."""
        return ()

    def count(self, metrics: Metrics, answers: Sequence[Answered]) -> None:  # noqa: B027
        """Update the metrics that only this kind has."""
