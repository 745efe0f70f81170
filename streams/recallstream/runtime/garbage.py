"""Keep Python's cycle collector from walking the many objects that numba and pydantic hold."""

import atexit
import gc
from functools import cache


@cache
def collect_garbage_rarely() -> None:
    """A batch is thousands of short-lived objects, and an exit frees everything anyway."""
    gc.set_threshold(50_000, 20, 100)
    atexit.register(gc.freeze)
