"""The query's spectrum for Least Spectral Power Ranking (Costa and Melucci, 2010).

Term k is a sinusoid of amplitude q_k, midway between bins 300k + 200 and 300k + 201 of a DFT of
N = 2 · 2^⌈log2(300m)⌉ points. The constants are a reconstruction, not checked against that paper.
"""

import functools
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander

from recallmodels.arrays import NONE, Floats
from recallmodels.jit import kernel, routine

SPACING, FIRST_BIN, MAX_BREADTH = 300, 200, 24

# How far each bin that a notch can reach lies from its peak, nearest first: below, above, below…
_OFFSETS = np.outer(np.arange(MAX_BREADTH) + 0.5, [-1, 1]).ravel()
# What other peaks leak into those bins is so smooth that six samples give it to 1e-10 of a peak.
_SAMPLES = 6
_SAMPLED_AT = MAX_BREADTH * chebpts1(_SAMPLES)
_INTERPOLATION = chebvander(_OFFSETS / MAX_BREADTH, _SAMPLES - 1) @ np.linalg.inv(
    chebvander(_SAMPLED_AT / MAX_BREADTH, _SAMPLES - 1)
)


def notched_powers(query: Floats, left_out: Iterable[int]) -> Iterator[tuple[int, Floats]]:
    """For the query less each of these terms, or NONE: [breadth, term] -> what a notch removes.

    At bin b, a sinusoid of frequency f adds q/2 · (cot π(f − b)/N + cot π(f + b)/N) to the DFT, so
    no signal is built. That is linear in q: only what differs from the last signal is summed again.
    """
    terms, size = len(query), 0
    for own in sorted(set(left_out), key=lambda own: own % (terms + 1), reverse=True):
        points = 2 << (SPACING * (terms - (own != NONE)) - 1).bit_length()
        if points != size:
            size = points
            peak, minus, plus = _cotangents(size)
            last, leakage = np.zeros(terms), np.zeros((_SAMPLES, terms))
        # The terms after one that is left out each move down to the peak before.
        signal = query if own == NONE else np.concatenate((query[:own], query[own + 1 :], [0]))
        _add_leakage(signal - last, minus, plus, leakage)
        last, powers = signal, _removed(signal, peak, leakage)
        if own != NONE:
            powers[:, own + 1 :], powers[:, own] = powers[:, own:-1], 0
        yield own, powers


@functools.cache
def _cotangents(points: int) -> tuple[Floats, Floats, Floats]:
    """A term's own peak; and at each sample, its leakage by the terms' difference and their sum."""

    def half_cotangent(bins: Floats) -> Floats:
        return 0.5 / np.tan(np.pi * bins / points)

    most, offset = points // (2 * SPACING) + 1, _SAMPLED_AT[:, np.newaxis]
    differences, sums = np.arange(-most, most), np.arange(2 * most)
    minus = half_cotangent(-offset - SPACING * differences) * (differences != 0)
    plus = half_cotangent(2 * FIRST_BIN + 1 + offset + SPACING * sums)
    return half_cotangent(-_OFFSETS), minus, plus


@routine
def _add_leakage(amplitudes: Floats, minus: Floats, plus: Floats, leakage: Floats) -> None:
    """Add to [sample, term] what sinusoids of these amplitudes leak there."""
    for sample in range(_SAMPLES):
        for source, amplitude in enumerate(amplitudes):
            if amplitude:
                by_difference = minus[sample, minus.shape[1] // 2 - source :]
                by_sum, row = plus[sample, source:], leakage[sample]
                for term in range(len(row)):
                    row[term] += amplitude * (by_difference[term] + by_sum[term])


@kernel
def _removed(query: Floats, peak: Floats, leakage: Floats) -> Floats:
    """[b, term] -> Σ (1 − d/b) · |DFT|, over the bins on either side of it at a distance d < b."""
    removed = np.zeros((MAX_BREADTH + 1, len(query)), np.float64)
    covered, moment = np.zeros(len(query), np.float64), np.zeros(len(query), np.float64)
    for offset in range(len(peak)):
        d = offset // 2
        for term in range(len(query)):
            value = peak[offset] * query[term]
            for sample in range(_SAMPLES):
                value += _INTERPOLATION[offset, sample] * leakage[sample, term]
            covered[term] += abs(value)
            moment[term] += abs(value) * d
        if offset % 2:
            for term in range(len(query)):
                removed[d + 1, term] = covered[term] - moment[term] * (1 / (d + 1))
    return removed
