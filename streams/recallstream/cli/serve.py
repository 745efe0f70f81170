"""The commands that run a worker until they are stopped."""

import asyncio
import logging
from contextlib import suppress

import click

from recallstream.cli.options import CONNECTIONS, EVERY_FLAG, with_settings
from recallstream.cli.running import asynchronous, note
from recallstream.logs import configure_logging
from recallstream.settings import Settings

log = logging.getLogger("recallstream")


@click.command()
@with_settings(*EVERY_FLAG)
@asynchronous
async def worker(settings: Settings) -> None:
    """Run the production process: ingest events and answer requests."""
    from recallstream.worker.app import running_worker

    configure_logging(settings.log_level, as_json=settings.log_format == "json")
    with suppress(asyncio.CancelledError):
        async with running_worker(settings) as running:
            await running.until_ready()
            log.info("Ready", extra={"role": settings.role})
            await running.forever()
    log.info("Stopped")


@click.command()
@click.option("--sample", is_flag=True, help="Publish a small sample shop.")
@with_settings(*(name for name in EVERY_FLAG if name not in CONNECTIONS), "prefix", "log_level")
@asynchronous
async def dev(settings: Settings, sample: bool) -> None:
    """Run embedded Kafka and Redis, and a worker, for any client to use. Never for production."""
    from recallstream.client import connect
    from recallstream.embedded import embedded_worker
    from recallstream.sample import events

    with suppress(asyncio.CancelledError):
        async with embedded_worker(settings) as running:
            settings = running.context.settings
            if sample:
                async with connect(settings) as client:
                    await client.publish(*events())
            click.echo(f"RECALLSTREAM_KAFKA={settings.kafka}")
            click.echo(f"RECALLSTREAM_REDIS={settings.redis.get_secret_value()}")
            note("Ready. Nothing is kept after Ctrl-C.")
            await running.forever()
