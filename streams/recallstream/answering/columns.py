"""Turn Redis' replies of ratings and rows into columns, with no Python object for each row."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recallmodels.arrays import NONE, BrokenInvariant, Bytes, Flags, Ints, Slots
from recallmodels.jit import inner, kernel
from recallmodels.packed import IdTable, PackedIds
from recallstream.store.bulk import Page
from recallstream.store.layout import RATING, ROW, TIME

ID_START, ID_END, MICROS, VALUE = _FIELDS = range(4)
"""What `split` gives for each row. A value is the bits of a rating, or whether a row is taken."""
NOT_OURS = "Redis holds a rating or a row that is not in our format"

_ARRAY, _STRING, _RETURN, _ZERO = b"*$\r0"
_TIME_BYTES, _ROW_HEAD, _RATING_BYTES = TIME.size, ROW.size, RATING.size
_SHORTEST_ROW, _FIELD_COUNT = len(b"$9\r\n\r\n") + _ROW_HEAD, len(_FIELDS)


class Columns(NamedTuple):
    """Row n's item is `item_ids[codes[n]]`."""

    users: NDArray[np.uint64]
    item_ids: list[str]
    codes: Slots
    times: Ints
    values: Ints


class Parser:
    """One load's. It makes one string for each item."""

    def __init__(self) -> None:
        self._item_ids: list[str] = []
        self._numbers = IdTable(np.int32(NONE))

    def columns(self, pages: Sequence[Page]) -> Columns:
        """The pages must all have ratings, or all rows. Raises if Redis refused a read."""
        users = np.frombuffer(b"".join([page.users for page in pages]), ">u8").astype(np.uint64)
        wire = np.frombuffer(b"".join([page.replies for page in pages]), np.uint8)
        rows, sizes, fields = split(wire, np.full(len(users), pages[0].has_ratings))
        if rows == NONE:
            for page in pages:
                page.arrays()
            raise BrokenInvariant(NOT_OURS)
        starts, ends, times, values = fields[:, :rows]
        numbers = self._numbered(PackedIds(wire, starts, ends))
        is_used = np.zeros(len(self._item_ids), np.bool_)
        is_used[numbers] = True
        item_ids = list(map(self._item_ids.__getitem__, np.flatnonzero(is_used).tolist()))
        codes = (np.cumsum(is_used, dtype=np.int32) - 1)[numbers]
        return Columns(np.repeat(users, sizes), item_ids, codes, times, values)

    def _numbered(self, ids: PackedIds) -> Slots:
        """Each row's place in `_item_ids`, to which new ids are added."""
        numbers, known = self._numbers.get(ids), len(self._item_ids)
        rows = np.flatnonzero(numbers == NONE)
        self._numbers.put(unknown := ids[rows], rows)  # For now, to find one row of each.
        lasts, places = np.unique(self._numbers.get(unknown), return_inverse=True)
        self._numbers.put(new := ids[lasts.astype(np.int64)], known + np.arange(len(lasts)))
        self._item_ids += new
        numbers[rows] = known + places
        return numbers


def warm_up() -> None:
    """Compile the kernels, for an image that keeps them."""
    Parser().columns([Page(bytes(8), b"*1\r\n$10\r\n%b\r\n" % bytes(10), has_ratings=False)])


@kernel
def split(wire: Bytes, has_ratings: Flags) -> tuple[int, Ints, Ints]:
    """How many rows the replies hold, or NONE if one is bad; each one's size; each row's fields."""
    sizes = np.empty(len(has_ratings), np.int64)
    fields = np.empty((_FIELD_COUNT, len(wire) // _SHORTEST_ROW), np.int64)
    return _fill(wire, has_ratings, sizes, fields), sizes, fields


@inner
def _fill(wire: Bytes, has_ratings: Flags, sizes: Ints, fields: Ints) -> int:
    at = rows = 0
    for reply in range(len(sizes)):
        strings, at = _header(wire, at, _ARRAY)
        if strings == NONE:
            return NONE
        sizes[reply] = strings // 2 if has_ratings[reply] else strings
        for _ in range(sizes[reply]):
            start, end = _string(wire, at)
            if has_ratings[reply]:
                head, after = _string(wire, end + 2)
                if start == NONE or after - head != _RATING_BYTES:
                    return NONE
                value = _big_endian(wire, head + _TIME_BYTES)
            else:
                if end - start < _ROW_HEAD:
                    return NONE
                head, start, after = start, start + _ROW_HEAD, end
                value = wire[head + _TIME_BYTES]
            fields[ID_START, rows], fields[ID_END, rows] = start, end
            fields[MICROS, rows], fields[VALUE, rows] = _big_endian(wire, head), value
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
