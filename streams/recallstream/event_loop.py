"""uvloop, made to treat a broken connection as asyncio's own loop does."""

import asyncio
from collections.abc import Coroutine, Iterable
from typing import Any

import uvloop


def _write(writer: asyncio.StreamWriter, data: bytes) -> None:
    if not writer.is_closing():
        writer.transport.write(data)


def _writelines(writer: asyncio.StreamWriter, data: Iterable[bytes]) -> None:
    if not writer.is_closing():
        writer.transport.writelines(data)


def run(main: Coroutine[Any, Any, None]) -> None:
    """Run `main`. A write to a closed connection is dropped, and the next read reports the break.

    uvloop would raise RuntimeError instead, which kills the aiokafka task that was writing.
    """
    for name, guarded in (("write", _write), ("writelines", _writelines)):
        setattr(asyncio.StreamWriter, name, guarded)
    uvloop.run(main)
