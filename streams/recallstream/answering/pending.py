"""A request on its way to an answer."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from recallstream.events import Answer
from recallstream.events.fields import now, to_micros
from recallstream.events.positions import Positions
from recallstream.kafka.publisher import Outgoing


@dataclass(eq=False)
class Pending(ABC):
    """Each way in adds what it needs to reach the caller."""

    request: Any
    """A `Request` or, if it was refused, its `ReturnAddress`."""
    time: int
    refusal: str | None = field(default=None, kw_only=True)
    """Why it is invalid. It still keeps its place among its user's answers."""

    cost: int = field(default=0, init=False)
    has_waited: bool = field(default=False, init=False)
    """Whether the wait for earlier writes is over."""
    watermarks: Positions | None = field(default=None, init=False)
    """The writes before it, if the models came to hold them in time."""
    reached: Positions | None = field(default=None, init=False)
    """What Redis held when it was asked for the user's data."""

    answer: Answer = field(init=False)
    body: bytes = field(default=b"", init=False)
    """The answer as JSON, once there is one."""
    writes: Sequence[Outgoing] = field(default=(), init=False)
    """To be published before the answer leaves."""

    @property
    def needs_scoring(self) -> bool:
        if self.refusal:
            return False
        return self.request.expires is None or to_micros(self.request.expires) >= now()

    @property
    @abstractmethod
    def is_wanted(self) -> bool:
        """False once nobody waits for the answer. The scheduler's thread asks too."""

    @abstractmethod
    def fail(self, error: Exception) -> None:
        """There will be no answer."""
