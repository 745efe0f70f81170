"""The process' own memory. These calls are glibc's, and other C libraries need neither."""

import ctypes
from functools import cache

_ARENA_MAX = -8


def use_one_heap() -> None:
    """A thread's own heap keeps up to 64 MB of what it has freed, even when asked to release it."""
    _call("mallopt", _ARENA_MAX, 1)


def release_freed_memory() -> None:
    """What a load, a grown array or a burst of requests has freed is otherwise kept."""
    _call("malloc_trim", 0)


def _call(name: str, *arguments: int) -> None:
    if function := getattr(_c_library(), name, None):
        function(*arguments)


@cache
def _c_library() -> ctypes.CDLL:
    return ctypes.CDLL(None)
