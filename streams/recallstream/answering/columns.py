"""Turn Redis' pages of ratings and rows into columns, with no Python object for each row."""

import secrets
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recallmodels.arrays import NONE, BrokenInvariant, Ints, Slots
from recallmodels.directory import directory_of, enrol_all, key_of_text, look_up
from recallmodels.jit import inner, routine
from recallstream.store.bulk import Page
from recallstream.store.layout import RATING, ROW, TIME

Bytes = NDArray[np.uint8]

_ID_START, _ID_END, _ID_KEY, _TIME, _VALUE = _FIELDS = range(5)
_ARRAY, _STRING, _RETURN, _ZERO = b"*$\r0"
_TIME_BYTES, _ROW_HEAD, _RATING_BYTES = TIME.size, ROW.size, RATING.size
_SHORTEST_ROW = len(b"$9\r\n\r\n") + _ROW_HEAD


class Columns(NamedTuple):
    """Row n's item is `item_ids[codes[n]]`."""

    users: NDArray[np.uint64]
    item_ids: list[str]
    codes: Slots
    times: Ints
    values: Ints
    """The bits of a rating, or whether a row is taken."""


class Parser:
    """One load's. It makes one string for each item, and knows it again by a 64-bit hash."""

    def __init__(self) -> None:
        self._seed = secrets.randbits(63)
        self._item_ids: list[str] = []
        self._numbers = directory_of(np.zeros(0, np.int64), 1)

    def columns(self, pages: Sequence[Page]) -> Columns:
        """The pages must all have ratings, or all rows. Raises if Redis refused a read."""
        users = np.frombuffer(b"".join([page.users for page in pages]), ">u8").astype(np.uint64)
        replies = b"".join([page.replies for page in pages])
        sizes = np.empty(len(users), np.int64)
        fields = np.empty((len(_FIELDS), len(replies) // _SHORTEST_ROW), np.int64)
        wire = np.frombuffer(replies, np.uint8)
        if (rows := _split(wire, pages[0].has_ratings, self._seed, sizes, fields)) == NONE:
            for page in pages:
                page.arrays()
            raise BrokenInvariant("Redis holds a rating or a row that is not in our format")
        fields = fields[:, :rows]
        numbers = self._numbered(replies, fields)
        is_used = np.zeros(len(self._item_ids), np.bool_)
        is_used[numbers] = True
        item_ids = list(map(self._item_ids.__getitem__, np.flatnonzero(is_used).tolist()))
        codes = (np.cumsum(is_used, dtype=np.int32) - 1)[numbers]
        return Columns(np.repeat(users, sizes), item_ids, codes, fields[_TIME], fields[_VALUE])

    def _numbered(self, replies: bytes, fields: Ints) -> Slots:
        """Each row's place in `_item_ids`, to which new ids are added."""
        keys, numbers = fields[_ID_KEY], np.empty(fields.shape[1], np.int32)
        look_up(self._numbers, keys, numbers)
        unknown, known = np.flatnonzero(numbers == NONE), len(self._item_ids)
        new, firsts, places = np.unique(keys[unknown], return_index=True, return_inverse=True)
        numbers[unknown] = known + places
        starts, ends = fields[_ID_START : _ID_END + 1, unknown[firsts]].tolist()
        self._item_ids += [replies[a:b].decode() for a, b in zip(starts, ends, strict=True)]
        if len(self._item_ids) > len(self._numbers.keys):
            self._numbers = directory_of(self._numbers.keys[:known], 2 * len(self._item_ids))
        enrol_all(self._numbers, new)
        return numbers


def warm_up() -> None:
    """Compile the kernel, for an image that keeps it."""
    Parser().columns([Page(bytes(8), b"*0\r\n", has_ratings=True)])


@routine
def _split(wire: Bytes, has_ratings: bool, seed: int, sizes: Ints, fields: Ints) -> int:
    """Fill in each user's size and each row's fields. Returns the rows, or NONE for a bad reply."""
    at = rows = 0
    for user in range(len(sizes)):
        strings, at = _header(wire, at, _ARRAY)
        if strings == NONE:
            return NONE
        sizes[user] = strings // 2 if has_ratings else strings
        for _ in range(sizes[user]):
            start, end = _string(wire, at)
            if has_ratings:
                head, after = _string(wire, end + 2)
                if start == NONE or after - head != _RATING_BYTES:
                    return NONE
                value = _big_endian(wire, head + _TIME_BYTES)
            else:
                if end - start < _ROW_HEAD:
                    return NONE
                head, start, after = start, start + _ROW_HEAD, end
                value = wire[head + _TIME_BYTES]
            fields[_ID_START, rows], fields[_ID_END, rows] = start, end
            fields[_ID_KEY, rows] = key_of_text(wire[start:end], seed)
            fields[_TIME, rows], fields[_VALUE, rows] = _big_endian(wire, head), value
            at, rows = after + 2, rows + 1
    return rows


@inner
def _header(wire: Bytes, at: int, kind: int) -> tuple[int, int]:
    """The number in a line such as `*12` or `$5`, or NONE, and where the next line starts."""
    if at >= len(wire) or wire[at] != kind:
        return NONE, at
    number, at = 0, at + 1
    while at < len(wire) and wire[at] != _RETURN:
        number, at = 10 * number + wire[at] - _ZERO, at + 1
    return max(number, NONE), at + 2


@inner
def _string(wire: Bytes, at: int) -> tuple[int, int]:
    """Where the string at `at` starts and ends, or NONE twice."""
    length, start = _header(wire, at, _STRING)
    if length == NONE or start + length + 2 > len(wire):
        return NONE, NONE
    return start, start + length


@inner
def _big_endian(wire: Bytes, at: int) -> int:
    number = 0
    for byte in wire[at : at + 8]:
        number = number << 8 | byte
    return number
