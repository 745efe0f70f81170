"""How every kernel is compiled: cached on disk, and run without the GIL."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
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


@cache
def _edition(subject: str) -> str:
    """A digest of the source of `recall` or `rating`."""
    here = Path(__file__)
    sources = [here, *sorted((here.parent / subject).rglob("*.py"))]
    return hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()[:12]


def _cached(function: F, **options: bool) -> F:
    # numba notices a change only in a kernel's own file, and would go on running the old code
    # of what it calls. The name is part of the cache's key.
    function.__qualname__ += "_" + _edition(function.__module__.split(".")[1])
    return cast(F, numba.njit(cache=True, nogil=True, error_model="numpy", **options)(function))


def kernel(function: F) -> F:
    """Compile `function` with numba, keeping its signature for the type checker."""
    return _cached(function)


def routine(function: F) -> F:
    """Compile a `kernel` that allocates nothing, and so need not count references to arrays."""
    return _cached(function, _nrt=False)


def inner(function: F) -> F:
    """Compile a `routine` that only kernels call. With no wrapper for Python, it builds faster."""
    return cast(F, register_jitable(**_INNER)(function))


def vectorised(function: F) -> F:
    """Compile an `inner` function whose sums may be reordered, so that they can use SIMD."""
    return cast(F, register_jitable(fastmath={"reassoc", "nsz"}, **_INNER)(function))
