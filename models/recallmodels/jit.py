"""How every kernel is compiled: cached on disk, and run without the GIL."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])

_INNER = {
    "error_model": "numpy",
    "_nrt": False,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}


def kernel(function: F) -> F:
    """Compile `function` with numba, keeping its signature for the type checker."""
    return cast(F, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def routine(function: F) -> F:
    """Compile a `kernel` that allocates nothing, and so need not count references to arrays."""
    return cast(F, numba.njit(cache=True, nogil=True, error_model="numpy", _nrt=False)(function))


def inner(function: F) -> F:
    """Compile a `routine` that only kernels call. With no wrapper for Python, it builds faster."""
    return cast(F, register_jitable(**_INNER)(function))


def vectorised(function: F) -> F:
    """Compile an `inner` function whose sums may be reordered, so that they can use SIMD."""
    return cast(F, register_jitable(fastmath={"reassoc", "nsz"}, **_INNER)(function))
