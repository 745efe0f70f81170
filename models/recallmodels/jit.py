"""How every kernel is compiled: cached on disk, and run without the GIL."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile `function` with numba, keeping its signature for the type checker."""
    return cast(F, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
