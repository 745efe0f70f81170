"""Events that change what is stored."""

from dataclasses import fields
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from recallstream.events.fields import (
    MAX_ATTRIBUTES,
    MAX_FEATURES,
    MAX_TAGS,
    MAX_TEXT_LENGTH,
    Attribute,
    Embedding,
    Id,
    Number,
    Time,
)


class Message(BaseModel):
    # Most ids are seen once, so caching them costs more than it saves.
    model_config = ConfigDict(cache_strings="keys")


class Event(Message):
    time: Time | None = None


class ItemContent(Message):
    """What an item is about."""

    text: Annotated[str, Field(max_length=MAX_TEXT_LENGTH)] | None = None
    tags: Annotated[list[Id], Field(max_length=MAX_TAGS, fail_fast=True)] | None = None
    features: Annotated[dict[Id, Number | None], Field(max_length=MAX_FEATURES)] | None = None


class Item(ItemContent, Event):
    """Changes the parts of an item that it names. null clears one. Each attribute is a part."""

    type: Literal["item"] = "item"
    item_id: Id
    embedding: Embedding | None = None
    hidden: bool | None = None
    attributes: Annotated[dict[Id, Attribute | None], Field(max_length=MAX_ATTRIBUTES)] | None = (
        None
    )


class Recommendation(Event):
    """The recommender showed an item to a user."""

    type: Literal["recommendation"] = "recommendation"
    user_id: Id
    item_id: Id
    taken: bool | None = None
    item: ItemContent | None = None


class Rating(Event):
    """A user rated an item. A null rating withdraws theirs."""

    type: Literal["rating"] = "rating"
    user_id: Id
    item_id: Id
    rating: Number | None


class Erasure(Event):
    """Forget one user or one item, up to this event's time. A user's default is a day ahead."""

    type: Literal["erasure"] = "erasure"
    user_id: Id | None = None
    item_id: Id | None = None

    @model_validator(mode="after")
    def _names_one_subject(self) -> Self:
        if (self.user_id is None) == (self.item_id is None):
            raise ValueError("an erasure needs exactly one of user_id and item_id")
        return self


class Feedback(Event):
    """The user took an item that a recall offered."""

    type: Literal["feedback"] = "feedback"
    request_id: Id
    user_id: Id
    item_id: Id


class Exposure(Event):
    """An arm of an experiment answered a trigger. Workers publish these themselves."""

    type: Literal["exposure"] = "exposure"
    request_id: Id
    user_id: Id
    experiment: Id
    method: Id


class Weights(Event):
    """Overrides the settings' weights of each blend that it names. null withdraws the override."""

    type: Literal["weights"] = "weights"
    recall: dict[Id, Number] | None = None
    prediction: dict[Id, Number] | None = None

    @model_validator(mode="after")
    def _fits_the_blends(self) -> Self:
        # Here, since the models are slow to import, and this event is rare.
        from recallmodels.rating import Weights as PredictionWeights
        from recallmodels.recall import Weights as RecallWeights

        if not self.model_fields_set & {"recall", "prediction"}:
            raise ValueError("a weights event needs recall, prediction or both")
        for table, blend in ((self.recall, RecallWeights), (self.prediction, PredictionWeights)):
            known = [field.name for field in fields(blend)]
            if unknown := set(table or ()).difference(known):
                raise ValueError(
                    f"the weight {min(unknown)!r:.80} is not one of {', '.join(known)}"
                )
            blend(**table or {})
        return self


Write = Item | Recommendation | Rating | Erasure | Feedback | Exposure | Weights
