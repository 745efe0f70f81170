"""The array types that the kernels take."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Slots = NDArray[np.int32]
Flags = NDArray[np.bool_]

T = TypeVar("T", bound=np.generic)


def padded(array: NDArray[T], rows: int) -> NDArray[T]:
    """A copy of `array`, lengthened to `rows` with zeros."""
    grown = np.zeros((rows, *array.shape[1:]), array.dtype)
    grown[: len(array)] = array
    return grown
