"""The process' own memory."""

import ctypes


def release_freed_memory() -> None:
    """glibc keeps what a load or a grown array has freed, unless it is asked. Others don't."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
