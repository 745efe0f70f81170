"""An item's attributes, and the conditions that `where` sets on them."""

import math
import operator
from collections.abc import Callable, Collection, Mapping
from decimal import Decimal
from typing import Any, NamedTuple

Attribute = str | float | bool
type Where = Mapping[str, Any]

COMPARISONS: dict[str, Callable[[Any, float], Any]] = {
    "lt": operator.lt,
    "lte": operator.le,
    "gt": operator.gt,
    "gte": operator.ge,
}


class Condition(NamedTuple):
    """One test of one attribute."""

    name: str
    operator: str  # "in", "not" or one of `COMPARISONS`
    values: list[Attribute]  # A comparison has one, a number.


def as_attribute(name: str, value: Any) -> Attribute:
    """Plain text, a boolean or a finite number. 7.0 becomes 7, so equal values look alike."""
    value = value.item() if hasattr(value, "dtype") and not value.shape else value  # NumPy's.
    if isinstance(value, str | bool):
        return value
    if isinstance(value, int) and value.bit_length() < 1000:
        return value
    if isinstance(value, float | Decimal) and math.isfinite(number := float(value)):
        return int(number) if number.is_integer() else number
    raise ValueError(
        f"The attribute {name!r:.80} takes text, a finite number, true or false, not {value!r:.80}."
    )


def conditions_of(where: Where) -> list[Condition]:
    """The conditions of `where`, all of which must hold. Raises ValueError if one makes no sense.

    >>> for condition in conditions_of({"price": {"gt": 5, "not": 9.0}, "brand": ["a", "b"]}):
    ...     print(*condition)
    price gt [5]
    price not [9]
    brand in ['a', 'b']
    """
    if not isinstance(where, Mapping):
        raise ValueError(f"where maps attributes to conditions, so it can't be {where!r:.80}.")
    found = []
    for name, wanted in where.items():
        if not isinstance(wanted, Mapping):
            found.append(Condition(name, "in", _values(name, wanted)))
        elif not wanted:
            raise ValueError(f"The condition on {name!r:.80} is empty. {_USE}")
        else:
            found += [_condition(name, *test) for test in wanted.items()]
    return found


_USE = f"Give a value, a list of values, or any of {', '.join(COMPARISONS)} and not."


def _condition(name: str, test: str, operand: Any) -> Condition:
    if test == "not":
        return Condition(name, test, _values(name, operand))
    if test not in COMPARISONS:
        raise ValueError(f"The condition on {name!r:.80} has the operator {test!r:.80}. {_USE}")
    if isinstance(bound := as_attribute(name, operand), str | bool):
        raise ValueError(
            f"{test} on {name!r:.80} needs a number, not {operand!r:.80}. "
            "To compare dates, store them as Unix times."
        )
    return Condition(name, test, [bound])


def _values(name: str, wanted: Any) -> list[Attribute]:
    is_list = isinstance(wanted, Collection) and not isinstance(wanted, str | bytes | Mapping)
    return [as_attribute(name, value) for value in (wanted if is_list else [wanted])]
