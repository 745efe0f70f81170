"""Check the methods and weights that settings name against those that the models have."""

from collections.abc import Collection, Iterable
from dataclasses import fields
from typing import TYPE_CHECKING, TypeVar

from recallstream.errors import RecallstreamError
from recallstream.settings import Settings

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Weights = TypeVar("Weights", bound="DataclassInstance")


def check_names(setting: str, names: Iterable[str], known: Collection[str]) -> None:
    if unknown := set(names).difference(known):
        raise RecallstreamError(
            f"Bad setting. {setting}: {min(unknown)!r} is not one of {', '.join(known)}"
        )


def weights_in(settings: Settings, setting: str, weights: type[Weights]) -> Weights:
    """A model's default weights, with those that a table of the settings overrides."""
    table = getattr(settings, setting)
    check_names(setting, table, [field.name for field in fields(weights)])
    try:
        return weights(**table)
    except ValueError as error:
        raise RecallstreamError(f"Bad setting. {setting}: {error}") from None
