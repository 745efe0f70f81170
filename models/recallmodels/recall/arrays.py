"""The array types that the recall kernels pass around."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]
# Unsigned, so that numba leaves out its check for negative indices.
Indices: TypeAlias = NDArray[np.uint32]


def grown(array: NDArray[Any], size: int) -> NDArray[Any]:
    """A copy of `array` padded with zeros to `size` rows."""
    larger = np.zeros((size, *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger
