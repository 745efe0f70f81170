"""The array types that kernels take, and how an array grows."""

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Ints = NDArray[np.int64]
type Flags = NDArray[np.bool_]
type Bytes = NDArray[np.uint8]
type Slots = NDArray[np.int32]  # Positions of users or items in the rating arrays; -1 for none.
type Indices = NDArray[np.uint32]  # Unsigned, so that numba doesn't check for negative indices.

NONE = -1


class BrokenInvariant(RuntimeError):
    """The arrays contradict each other: a bug, caught before it reads or writes out of bounds."""


def padded[T: np.generic](array: NDArray[T], rows: int) -> NDArray[T]:
    """A copy of `array`, lengthened to `rows` with zeros."""
    longer = np.zeros((rows, *array.shape[1:]), array.dtype)
    longer[: len(array)] = array
    return longer
