"""How every kernel is compiled: cached on disk, and run without the GIL.

Only this module uses what numba does not promise to keep. `tests/models/test_jit.py` checks each
such use, so run it before raising the cap on numba's version.
"""

import hashlib
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
from llvmlite import ir  # type: ignore[import-untyped]
from numba.core import cgutils, types
from numba.core.caching import FunctionCache
from numba.core.runtime.nrt import rtsys
from numba.cpython import hashing  # noqa: F401  It defines symbols that cached code may need.
from numba.extending import intrinsic, register_jitable

_NO_REFERENCE_COUNTS = {"_nrt": False}
_INNER = {
    "error_model": "numpy",
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    **_NO_REFERENCE_COUNTS,
}
# The modules whose code or constants are compiled into the kernels of other folders.
_SHARED = ("arrays.py", "directory.py", "jit.py", "numbering.py", "packed.py", "times.py")


@cache
def _source_digest(package: str) -> str:
    """A digest of all that the kernels of a folder, such as `recallmodels.recall`, are made of."""
    folders = map(Path, getattr(sys.modules[package], "__path__", ()))
    own = sorted(file for folder in folders for file in folder.rglob("*.py"))
    sources = [*(Path(__file__).parent / name for name in _SHARED), *own]
    return hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()[:12]


class _Cache(FunctionCache):  # type: ignore[misc]
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """numba would first import its whole compiler, and SciPy. Cached code needs neither."""
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


def _cached[F: Callable[..., Any]](function: F, **options: bool) -> F:
    # numba notices a change only in a kernel's own file, and would go on running the old code of
    # what it calls. Nor does it notice NUMBA_BOUNDSCHECK. But the name is part of the cache's key.
    function.__qualname__ += "_" + _source_digest(".".join(function.__module__.split(".")[:2]))
    if numba.config.BOUNDSCHECK:
        function.__qualname__ += "_checked"
    compiled = numba.njit(nogil=True, error_model="numpy", **options)(function)
    compiled._cache = _Cache(function)
    return cast(F, compiled)


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile `function` with numba, keeping its signature for the type checker."""
    return _cached(function)


def routine[F: Callable[..., Any]](function: F) -> F:
    """Compile a `kernel` that allocates nothing, and so need not count references to arrays."""
    return _cached(function, **_NO_REFERENCE_COUNTS)


def inner[F: Callable[..., Any]](function: F) -> F:
    """Compile a `routine` that only kernels call. With no wrapper for Python, it builds faster."""
    return cast(F, register_jitable(**_INNER)(function))


def vectorised[F: Callable[..., Any]](function: F) -> F:
    """Compile an `inner` function whose sums may be reordered, so that they can use SIMD."""
    return cast(F, register_jitable(fastmath={"reassoc", "nsz"}, **_INNER)(function))


@inner
def widened(number: int) -> int:
    """A 32-bit integer as a 64-bit one. A function that is passed both is compiled twice."""
    return number + 0


@intrinsic  # type: ignore[untyped-decorator]
def memmove(_typing: Any, to: Any, source: Any, size: Any) -> Any:
    """Copy `size` bytes between addresses, which the caller must have checked.

    Not even NUMBA_BOUNDSCHECK sees this. But a loop over overlapping ranges is not vectorised.
    """

    def generate(_target: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        to, source = (builder.inttoptr(address, cgutils.voidptr_t) for address in arguments[:2])
        cgutils.raw_memmove(builder, to, source, arguments[2], 1)

    return types.void(types.uintp, types.uintp, types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_typing: Any, address: Any) -> Any:
    """Start to read an address into the cache. It is only a hint, so any address is safe."""

    def generate(_target: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        read, keep, data = map(cgutils.int32_t, (0, 3, 1))
        builder.call(
            function, [builder.inttoptr(arguments[0], cgutils.voidptr_t), read, keep, data]
        )

    return types.void(types.uintp), generate
