"""Which items does this trigger bring to mind?"""

from collections.abc import Generator, Iterable, Sequence
from typing import Any

from pydantic import Field

from recallmodels import recall
from recallmodels.experiments import arm_of
from recallmodels.recall.relations import RELATIONS
from recallmodels.times import Micros
from recallstream.answering.history import warm_up as warm_up_histories
from recallstream.answering.models import Models, content_of
from recallstream.answering.question import Question
from recallstream.answering.weights import weights_in_force
from recallstream.events import Exposure, Recall, Trigger, Write
from recallstream.events.fields import from_micros
from recallstream.events.kinds import TRIGGER
from recallstream.events.positions import Positions
from recallstream.settings import Settings, check_names
from recallstream.store.histories import StoredHistory, read_histories
from recallstream.store.store import Store

_SMALL_HISTORY = 2_000
_RECALL_OPTIONS = {
    "basket",
    "among",
    "candidates",
    "min_score",
    "limit",
    "metric",
    "normalise",
    "delta",
    "max_distance",
    "min_age",
    "exclude",
    "tags",
    "exclude_tags",
    "where",
    "explain",
}


type StoredHistories = dict[str, StoredHistory]
"""By user id."""


class _Recall(Recall):
    """The library's items have a `RecalledItem`'s fields, so they are written out as they are."""

    items: list[recall.Recalled] = Field(default_factory=list)  # type: ignore[assignment]


class RecallQuestion(Question[Trigger, StoredHistories, Recall]):
    kind = TRIGGER
    methods = recall.METHODS
    depends_on = ("item", "recommendation", "rating", "erasure", "weights")
    reads = ("items", "crowd")

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        arms = settings.experiment.arms if settings.experiment else ()
        check_names("recall_method", [settings.recall_method], recall.METHODS)
        check_names("experiment.arms", arms, recall.METHODS)
        weights_in_force("recall", settings, {})

    def warm_up(self) -> None:
        recall.warm_up()
        warm_up_histories()

    def size(self, request: Trigger) -> int:
        return request.limit or len(request.candidates or ()) or 10

    async def fetch(
        self, store: Store, requests: Sequence[Trigger]
    ) -> tuple[StoredHistories, Positions]:
        return await read_histories(store, (each.user_id for each in requests if each.user_id))

    def is_small(self, request: Trigger, fetched: StoredHistories) -> bool:
        if self._method_for(request)["method"] != "blend" or request.item:
            return False
        history = fetched.get(request.user_id or "")
        return history is None or history.size <= _SMALL_HISTORY

    def score(
        self, models: Models, request: Trigger, time: int, fetched: StoredHistories
    ) -> Generator[None, None, Recall]:
        history = models.history(fetched[request.user_id]) if request.user_id else None
        if history is not None and len(history) > _SMALL_HISTORY:
            yield
        return self._recall(models, request, time, history)

    def writes_caused(self, answer: Recall, time: int) -> Iterable[Write]:
        """An exposure goes through Kafka like any write, so that it outlives a loss of Redis."""
        if not (answer.experiment and answer.status == "ok"):
            return ()
        facts = vars(answer) | {"type": "exposure", "time": from_micros(time)}
        return [Exposure.model_validate(facts)]

    def _method_for(self, trigger: Trigger) -> dict[str, Any]:
        """The answer's `method` and, if an experiment chose it, `experiment`."""
        test = self.settings.experiment
        if trigger.method or not (test and trigger.user_id):
            return {"method": trigger.method or self.settings.recall_method}
        if not (trigger.item_id or trigger.item or test.arms.keys().isdisjoint(RELATIONS)):
            # An arm that needs a trigger would leave its users with no answer at all.
            return {"method": self.settings.recall_method}
        return {"method": arm_of(test.name, trigger.user_id, test.arms), "experiment": test.name}

    def _recall(
        self, models: Models, trigger: Trigger, time: int, history: recall.History | None
    ) -> Recall:
        answer = self._method_for(trigger)
        given, own = vars(trigger), "taken" if self.settings.history == "taken" else "shown"
        options: dict[str, Any] = {"among": own}
        for name in _RECALL_OPTIONS & trigger.model_fields_set:
            if given[name] is not None:
                options[name] = given[name]
        try:
            recalled = recall.recall(
                models.catalogue,
                history,
                crowd=models.crowd,
                user=models.user_key(trigger.user_id) if trigger.user_id else None,
                relate=own,
                item_id=trigger.item_id,
                content=content_of(vars(trigger.item)) if trigger.item else None,
                time=Micros(time),
                method=answer["method"],
                weights=models.recall_weights,
                **options,
            )
        except recall.NoHistory:
            answer["status"] = "no_history"
        except recall.UnknownTrigger:
            answer["status"] = "unknown_trigger"
        else:
            for item in recalled:
                if item.last_recommended is not None:
                    item.last_recommended = from_micros(item.last_recommended)
            answer["items"] = recalled
        return _Recall(request_id=trigger.request_id, user_id=trigger.user_id, **answer)
