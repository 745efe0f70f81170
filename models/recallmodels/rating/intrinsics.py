"""Machine operations that the kernels need and numba does not offer."""

from typing import Any

from llvmlite import ir  # type: ignore[import-untyped]
from numba.core import cgutils, types
from numba.extending import intrinsic


@intrinsic  # type: ignore[untyped-decorator]
def memmove(_typing: Any, to: Any, source: Any, cells: Any) -> Any:
    """Copy 8-byte cells between addresses. A loop over overlapping ranges is not vectorised."""

    def generate(_target: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        to, source = (builder.inttoptr(address, cgutils.voidptr_t) for address in arguments[:2])
        cgutils.raw_memmove(builder, to, source, arguments[2], 8)

    return types.void(types.uintp, types.uintp, types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_typing: Any, address: Any) -> Any:
    """Start to read an address into the cache, without waiting for it."""

    def generate(_target: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        read, keep, data = map(cgutils.int32_t, (0, 3, 1))
        builder.call(
            function, [builder.inttoptr(arguments[0], cgutils.voidptr_t), read, keep, data]
        )

    return types.void(types.uintp), generate
