"""Ids of users and items. As in the service they are text, so 196 and "196" are one id."""

import hashlib
import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np

from recallmodels.arrays import Ints
from recallmodels.frames import Column, as_array, as_list, is_null

type Id = str | int | np.integer[Any] | UUID
type Ids = Id | Iterable[Id]

_PLAIN_NUMBER = re.compile("0|[1-9][0-9]{0,19}")
_LARGEST_EXACT_FLOAT = 2**53 - 1


def as_id(value: object) -> str:
    """An id's text. A whole float counts, since a column of integers turns into those easily.

    >>> as_id(196), as_id(196.0), as_id("0196")
    ('196', '196', '0196')
    """
    if isinstance(value, str):
        return value
    if isinstance(value, int | np.integer | UUID) and not isinstance(value, bool):
        return str(value)
    if is_null(value):
        raise ValueError(f"An id is missing ({value}). Drop or fill the rows that have none.")
    is_number = isinstance(value, float | np.floating | Decimal)
    if is_number and abs(number := float(value)) <= _LARGEST_EXACT_FLOAT and number.is_integer():  # type: ignore[arg-type]
        return str(int(number))
    raise ValueError(f"{value!r} can't be an id. Give text, an integer or a UUID.")


def as_ids(values: Ids) -> list[str]:
    """A new list of the text of each id. A lone id is a list of one."""
    cells = as_list(values)
    try:
        "".join(cells)  # The fastest way to learn that all are text already.
    except TypeError:
        return list(map(as_id, cells))
    return cells


def numbered(ids: Column) -> tuple[Ints, list[str]]:
    """Each row's position among the distinct ids, and those ids, sorted as text.

    >>> numbered([9, "10", "9"])
    (array([1, 0, 1]), ['10', '9'])
    """
    if (integers := _integers(ids)) is not None:
        distinct, rows = np.unique(integers, return_inverse=True)
        positions, names = numbered(distinct.tolist())
        return positions[rows], names
    texts = as_ids(ids)
    names = sorted(set(texts))
    position = {name: n for n, name in enumerate(names)}
    return np.fromiter(map(position.__getitem__, texts), np.int64, len(texts)), names


def hash_of(text: str) -> int:
    """A signed 64-bit hash that is the same in every process."""
    digest = hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)


def key_of(user: Id) -> int:
    """A user's signed 64-bit key: the id's own bits if it is a number below 2⁶⁴, else its hash.

    So a caller that has hashed its users already can pass those hashes, unsigned, as ids.

    >>> key_of(196), key_of("196"), key_of(2**64 - 1)
    (196, 196, -1)
    """
    if type(user) is int and 0 <= user < 2**64:
        return user - 2**64 * (user >= 2**63)
    text = as_id(user)
    is_number = _PLAIN_NUMBER.fullmatch(text) and int(text) < 2**64
    return key_of(int(text)) if is_number else hash_of(text)


def keys_of(users: Column) -> Ints:
    """A new array of `key_of` each user."""
    integers = _integers(users)
    if integers is not None and (integers.dtype.kind == "u" or integers.min(initial=0) == 0):
        return integers.astype(np.int64)
    rows, names = numbered(users)
    return np.array(list(map(key_of, names)), np.int64)[rows]


def _integers(ids: Column) -> Ints | None:
    """The column as an array, if it holds integers natively."""
    if hasattr(ids, "dtype") and (array := as_array(ids)).dtype.kind in "iu":
        return array
    return None
