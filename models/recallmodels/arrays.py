"""The array types that kernels take, and how an array grows."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]
Bytes = NDArray[np.uint8]
Slots = NDArray[np.int32]  # Positions of users or items in the rating arrays; -1 for none.
Indices = NDArray[np.uint32]  # Unsigned, so that numba leaves out its check for negative indices.

NONE = -1

T = TypeVar("T", bound=np.generic)


class BrokenInvariant(RuntimeError):
    """The arrays contradict each other: a bug, caught before it reads or writes out of bounds."""


def padded(array: NDArray[T], rows: int) -> NDArray[T]:
    """A copy of `array`, lengthened to `rows` with zeros."""
    longer = np.zeros((rows, *array.shape[1:]), array.dtype)
    longer[: len(array)] = array
    return longer
