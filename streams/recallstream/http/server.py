"""Serve HTTP for one worker."""

import logging
import socket

from aiohttp import web
from mode import Service
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from recallstream.answering.service import Answering
from recallstream.http import openapi
from recallstream.http.address import token_of, url_of
from recallstream.http.asking import PATHS, Asking
from recallstream.http.bodies import ARRIVING, Arriving, respond
from recallstream.http.console import FILES, Console
from recallstream.http.guard import MAX_IN_FLIGHT, Guard
from recallstream.http.publishing import Publishing

log = logging.getLogger("recallstream")

# aiohttp's log quotes malformed requests, token and all. The guard logs our own failures.
_SILENT = logging.Logger("aiohttp", logging.CRITICAL)
# Longer than the minute for which load balancers usually keep an idle connection.
_IDLE_SECONDS = 75
_DRAIN_SECONDS = 5


def _application(answering: Answering, console: Console) -> web.Application:
    context = answering.context
    guard = Guard(token_of(context.settings), public={"/healthz", "/readyz", *FILES})

    async def alive(_: web.Request) -> web.Response:
        return respond({"alive": True})

    async def ready(request: web.Request) -> web.Response:
        is_ready = context.health.is_ready
        # Problems name servers and topics, which is more than a stranger should learn.
        details = {"problems": context.health.problems} if guard.is_authorised(request) else {}
        return respond({"ready": is_ready, **details}, 200 if is_ready else 503)

    async def metrics(_: web.Request) -> web.Response:
        body = generate_latest(context.metrics.registry)
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_LATEST})

    async def described(_: web.Request) -> web.Response:
        return respond(openapi.document(context.settings.scale))

    app = web.Application(middlewares=[guard.middleware])
    app[ARRIVING] = Arriving()
    app.add_routes(
        [
            web.get("/healthz", alive),
            web.get("/readyz", ready),
            web.get("/metrics", metrics),
            web.get("/openapi.json", described),
            *(web.post(path, Asking(answering, kind).post) for path, kind in PATHS.items()),
            web.post("/v1/events", Publishing(context).post),
            *console.routes,
        ]
    )
    return app


class HttpServer(Service):
    """Serves on the socket that `listening` gave. Stopping lets requests in hand finish."""

    def __init__(self, answering: Answering, listener: socket.socket) -> None:
        super().__init__()
        self._listener = listener
        self.console = Console(answering, url_of(listener))
        self._runner = web.AppRunner(
            _application(answering, self.console),
            access_log=None,
            logger=_SILENT,
            auto_decompress=False,
            keepalive_timeout=_IDLE_SECONDS,
            shutdown_timeout=_DRAIN_SECONDS,
        )

    async def on_start(self) -> None:
        await self._runner.setup()
        await web.SockSite(self._runner, self._listener, backlog=2 * MAX_IN_FLIGHT).start()
        log.info("Serving HTTP at %s", self.console.url)

    async def on_stop(self) -> None:
        await self._runner.cleanup()
