"""Serve HTTP for one worker."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

if TYPE_CHECKING:
    from recallstream.worker.app import Worker


@asynccontextmanager
async def serving(worker: "Worker") -> AsyncIterator[None]:
    context = worker.context
    if context.settings.http == "off":
        yield
        return

    async def alive(_: web.Request) -> web.Response:
        return web.json_response({"alive": True})

    async def ready(_: web.Request) -> web.Response:
        body = {"ready": context.health.is_ready, "problems": context.health.problems}
        return web.json_response(body, status=200 if context.health.is_ready else 503)

    async def metrics(_: web.Request) -> web.Response:
        body = generate_latest(context.metrics.registry)
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_LATEST})

    app = web.Application()
    app.add_routes([web.get("/healthz", alive), web.get("/readyz", ready)])
    app.add_routes([web.get("/metrics", metrics)])
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    try:
        host, _, port = context.settings.http.rpartition(":")
        await web.TCPSite(runner, host, int(port)).start()
        yield
    finally:
        await runner.cleanup()
