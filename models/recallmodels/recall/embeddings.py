"""Items' embeddings, and their cosines with a trigger's. They stay out of the relation matrix.

A vector's direction is kept in one signed byte for each number, which moves a cosine by about
0.001. Vectors of each length have a table of their own, and are compared only with each other.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from recallmodels.arrays import Flags, Floats, Indices, Ints, padded
from recallmodels.jit import kernel, routine, vectorised
from recallmodels.recall.selection import largest

type Codes = NDArray[np.int8]
type Singles = NDArray[np.float32]

TRIGGER, TASTE = range(2)
# Pairs of unrelated vectors, added to those held: a few items don't show what is usual.
USUAL_SHRINKAGE, HIGHEST_USUAL = 400, 0.95
_FIXED = 2.0**30


def quantised(embedding: ArrayLike | None) -> Codes | None:
    """The vector scaled so that its largest number is ±127, and rounded. None if it is all 0."""
    if embedding is None:
        return None
    vector = np.asarray(embedding, np.float64)
    if vector.ndim != 1 or not math.isfinite(top := np.abs(vector).max(initial=0.0)):
        raise ValueError("An embedding must be one list of finite numbers.")
    return np.rint(vector / top * 127).astype(np.int8) if top else None


class _Table:
    """The vectors of one length, in the first `size` rows."""

    def __init__(self, length: int) -> None:
        self.size = 0
        self.codes: Codes = np.zeros((0, length), np.int8)
        self.scales: Floats = np.zeros(0)  # Per row: 1 / |codes|.
        self.items: Indices = np.zeros(0, np.uint32)
        self.total: Ints = np.zeros(length, np.int64)  # Σ unit vectors; exact, in fixed point.

    @property
    def usual_cosine(self) -> float:
        """The mean cosine of two of the vectors. Some models put it near 0, and some at 0.8."""
        mean = self.total / _FIXED
        pairs = self.size * (self.size - 1) + USUAL_SHRINKAGE
        return min(max((float(mean @ mean) - self.size) / pairs, 0.0), HIGHEST_USUAL)


class Probe(NamedTuple):
    """What a request compares one table with. A signal is unit vector · direction − offset."""

    length: int
    directions: Singles  # [TRIGGER | TASTE]
    offsets: Floats


class Embeddings:
    def __init__(self) -> None:
        self._tables: dict[int, _Table] = {}
        self._places: Indices = np.zeros((0, 2), np.uint32)  # Per item: length, or 0, and row.

    @property
    def nbytes(self) -> int:
        return self._places.nbytes + sum(
            table.codes.nbytes + table.scales.nbytes + table.items.nbytes
            for table in self._tables.values()
        )

    def counts(self) -> dict[int, int]:
        """Length -> how many items have an embedding of it."""
        return {length: table.size for length, table in sorted(self._tables.items())}

    def get(self, item: int) -> Codes | None:
        length, row = self._places[item].tolist() if item < len(self._places) else (0, 0)
        return self._tables[length].codes[row] if length else None

    def put(self, item: int, codes: Codes | None) -> None:
        """Replace an item's vector, or remove it with None."""
        if self._tables and self.get(item) is not None:
            self._drop(item)
        if codes is None:
            return
        if item >= len(self._places):
            self._places = padded(self._places, item * 3 // 2 + 1)
        if (table := self._tables.get(len(codes))) is None:
            table = self._tables[len(codes)] = _Table(len(codes))
        if (row := table.size) == len(table.items):
            for name in ("codes", "scales", "items"):
                setattr(table, name, padded(getattr(table, name), row * 5 // 4 + 1))
        table.codes[row], table.items[row], table.size = codes, item, row + 1
        table.scales[row] = _tally(table.total, codes, 1)
        self._places[item] = len(codes), row

    def _drop(self, item: int) -> None:
        length, row = self._places[item].tolist()
        table = self._tables[length]
        _tally(table.total, table.codes[row], -1)
        table.size -= 1
        self._places[table.items[table.size], 1] = row
        for array in (table.codes, table.scales, table.items):
            array[row] = array[table.size]
            array[table.size] = 0
        self._places[item] = 0
        if not table.size:
            del self._tables[length]

    def probes(self, trigger: Codes | None, anchors: Indices, weights: Floats) -> list[Probe]:
        """Probes for two signals: c(trigger, y), and Σ weight · c(anchor, y) over the anchors.

        c = (cosine − usual cosine) / (1 − usual cosine), so one weight suits every model.
        """
        if not self._tables:
            return []
        sources = [(TRIGGER, trigger, 1.0)] + [
            (TASTE, self.get(item), weight)
            for item, weight in zip(anchors.tolist(), weights.tolist(), strict=True)
        ]
        sums: dict[int, tuple[Floats, Floats]] = {}
        for signal, codes, weight in sources:
            if codes is not None and len(codes) in self._tables:
                if len(codes) not in sums:
                    sums[len(codes)] = np.zeros((2, len(codes))), np.zeros(2)
                directions, totals = sums[len(codes)]
                _add_unit(directions[signal], codes, weight)
                totals[signal] += weight
        found = []
        for length, (directions, totals) in sums.items():
            usual = self._tables[length].usual_cosine
            scaled = (directions / (1 - usual)).astype(np.float32)
            found.append(Probe(length, scaled, totals * (usual / (1 - usual))))
        return found

    def signals(self, probes: list[Probe], items: Indices) -> Floats:
        """[TRIGGER | TASTE, item]: 0 for an item with no vector that can be compared."""
        out = np.zeros((2, len(items)))
        for length, directions, offsets in probes:
            table = self._tables[length]
            _signals(table.codes, table.scales, self._places, items, directions, offsets, out)
        return out

    def nearest(self, probe: Probe, eligible: Flags, hashes: Indices, count: int) -> Indices:
        """The eligible items whose two signals add up to the most, of all in the probe's table."""
        table = self._tables[probe.length]
        items, direction = table.items[: table.size], probe.directions.sum(axis=0)
        return items[_nearest(table.codes, table.scales, items, direction, eligible, hashes, count)]


@vectorised
def _dot(codes: Codes, row: int, direction: Singles) -> float:
    total = np.float32(0.0)
    for n in range(len(direction)):
        total += np.float32(codes[np.uint64(row), n]) * direction[n]
    return float(total)


@routine
def _scale(codes: Codes) -> float:
    """1 / |codes|."""
    squares = 0
    for code in codes:
        squares += code * code
    return 1.0 / math.sqrt(squares)


@routine
def _tally(total: Ints, codes: Codes, sign: int) -> float:
    """Add the unit vector to `total`, or with `sign` −1 take it out. Returns its `_scale`."""
    scale = _scale(codes)
    for n in range(len(codes)):
        total[n] += sign * int(codes[n] * scale * _FIXED)
    return scale


@routine
def _add_unit(total: Floats, codes: Codes, weight: float) -> None:
    scale = weight * _scale(codes)
    for n in range(len(codes)):
        total[n] += codes[n] * scale


@routine
def _signals(
    codes: Codes,
    scales: Floats,
    places: Indices,
    items: Indices,
    directions: Singles,
    offsets: Floats,
    out: Floats,
) -> None:
    for n, item in enumerate(items):
        if item < len(places) and places[item, 0] == codes.shape[1]:
            row = places[item, 1]
            for signal in range(2):
                out[signal, n] = (
                    _dot(codes, row, directions[signal]) * scales[row] - offsets[signal]
                )


@kernel
def _nearest(
    codes: Codes,
    scales: Floats,
    items: Indices,
    direction: Singles,
    eligible: Flags,
    hashes: Indices,
    count: int,
) -> Ints:
    cosines = np.empty(len(items))
    for row, item in enumerate(items):
        cosines[row] = -np.inf
        if eligible[item]:  # Ties go by hash, as rows are in the order of arrival.
            cosines[row] = _dot(codes, row, direction) * scales[row] + hashes[item] * 1e-18
    return largest(cosines, count)
