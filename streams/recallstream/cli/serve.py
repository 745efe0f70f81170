"""The commands that run a worker until they are stopped."""

import asyncio
from contextlib import suppress

import click

from recallstream.cli.options import CONNECTIONS, EVERY_FLAG, with_settings
from recallstream.cli.running import asynchronous, note
from recallstream.settings import Settings


@click.command()
@with_settings(*EVERY_FLAG)
def worker(settings: Settings) -> None:
    """Run the production process: ingest events and answer requests."""
    from recallstream.app import main_app

    app = main_app(settings)
    app.Worker(loop=app.loop).execute_from_commandline()


@click.command()
@click.option("--sample", is_flag=True, help="Publish a small sample shop.")
@with_settings(*(name for name in EVERY_FLAG if name not in CONNECTIONS), "prefix", "log_level")
@asynchronous
async def dev(settings: Settings, sample: bool) -> None:
    """Run embedded Kafka and Redis, and a worker, for any client to use. Never for production."""
    from recallstream.app import App
    from recallstream.dev.embedded import embedded_worker
    from recallstream.dev.sample_app import SampleApp

    with suppress(asyncio.CancelledError):
        async with embedded_worker(settings, SampleApp if sample else App) as running:
            settings = running.context.settings
            click.echo(f"RECALLSTREAM_KAFKA={settings.kafka}")
            click.echo(f"RECALLSTREAM_REDIS={settings.redis.get_secret_value()}")
            if running.http:
                console = running.http.console
                note(f"Console: {console.url}/#{console.opening}".removesuffix("#"))
            note("Ready. Nothing is kept after Ctrl-C.")
            await running.forever()
