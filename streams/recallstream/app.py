"""The Faust app: the agents of `agents.py`, with HTTP beside them.

topics → ingest agent → Redis → feed → Mirror
topics → recall and predict agents → Answerer → output topics
                              HTTP → Answerer

`app` is one made from the environment, for `faust -A recallstream.app` and for a team's own agents.
"""

import asyncio
import os
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from pathlib import Path

from recallstream.agents import declare_agents
from recallstream.errors import RecallstreamError
from recallstream.http.address import listening
from recallstream.http.server import HttpServer
from recallstream.runtime.event_loop import new_event_loop
from recallstream.settings import CONFIG_VARIABLE, Settings, load_settings
from recallstream.worker.app import WorkerApp
from recallstream.worker.process import WorkerProcess


class App(WorkerApp):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings, Worker=WorkerProcess)
        self.http: HttpServer | None = None
        declare_agents(self)

    async def on_start(self) -> None:
        # First, so that a bad address is refused before any server is reached.
        listener = self.add_context(listening(self.settings))
        await super().on_start()
        if listener:
            self.http = HttpServer(self.answering, listener)
            self.add_dependency(self.http)


def main_app(settings: Settings) -> App:
    """An app that is to be the whole process, on an event loop of its own."""
    asyncio.set_event_loop(new_event_loop())
    return App(settings)


@asynccontextmanager
async def running_worker(settings: Settings, kind: type[App] = App) -> AsyncIterator[App]:
    """An app beside other work, on the running event loop."""
    app = kind(settings)
    try:
        await app.start()
        yield app
    finally:
        await app.stop()


@cache
def __getattr__(name: str) -> App:
    """`app` is made when first named, since commands that import this module have other flags."""
    if name != "app":
        raise AttributeError(name)
    files = filter(None, os.environ.get(CONFIG_VARIABLE, "").split(os.pathsep))
    try:
        return main_app(load_settings(*map(Path, files)))
    except RecallstreamError as error:
        sys.exit(f"Error: {error}")
