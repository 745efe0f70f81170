"""The event loop that commands run on, and the interpreter's settings that suit it."""

import asyncio
import sys
from collections.abc import Coroutine
from typing import Any

import uvloop

from recallstream.runtime.asyncio_internals import drop_writes_to_closed_streams
from recallstream.runtime.garbage import collect_garbage_rarely


def new_event_loop() -> asyncio.AbstractEventLoop:
    drop_writes_to_closed_streams()
    # The models' thread needs the GIL between kernels, and would wait 5 ms each time.
    sys.setswitchinterval(0.00005)
    collect_garbage_rarely()
    return uvloop.new_event_loop()


def run[Result](main: Coroutine[Any, Any, Result]) -> Result:
    with asyncio.Runner(loop_factory=new_event_loop) as runner:
        return runner.run(main)
