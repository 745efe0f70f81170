"""`recallstream import`."""

import asyncio
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from recallstream.cli.options import CONNECTIONS, EXISTING_FILE, with_settings
from recallstream.cli.running import asynchronous, note
from recallstream.cli.table_options import with_table_options
from recallstream.settings import Settings

if TYPE_CHECKING:
    from recallstream.tables import Table, TableKind, TableOptions


@click.command("import")
@click.argument("kind", type=click.Choice(["ratings", "recommendations", "items"]))
@click.argument("file", type=EXISTING_FILE)
@click.option("--dry-run", is_flag=True, help="Print the events as JSON Lines, and send nothing.")
@click.option("--no-wait", is_flag=True, help="Publish at full speed, ahead of the workers.")
@click.option(
    "--taken", is_flag=True, help="Every recommendation was taken, as in a log of orders."
)
@with_table_options
@with_settings(*CONNECTIONS, "scale", "retention")
@asynchronous
async def import_table(
    settings: Settings,
    kind: TableKind,
    file: Path,
    table_options: TableOptions,
    dry_run: bool,
    no_wait: bool,
    taken: bool,
) -> None:
    """Backfill ratings, recommendations or items from a table, through Kafka.

    Running it again changes nothing, and of two imports with no times the later wins. Bad rows
    are shown by line, and make the exit status 1.
    """
    from recallstream.tables import open_table

    if taken and kind != "recommendations":
        raise click.UsageError(f"--taken is for recommendations, not {kind}.")
    table_options = replace(table_options, taken=taken)
    if dry_run:
        with open_table(kind, file, table_options, settings.scale) as table:
            for events in table.events():
                sys.stdout.buffer.write(b"".join(event + b"\n" for event in events))
                await asyncio.sleep(0)  # Lets Ctrl-C in.
    else:
        table = await _publish(settings, kind, file, table_options, wait=not no_wait)
    table.report()
    if kind == "recommendations" and not table.has("taken"):
        note("  No row says that it was taken. If they all were, as orders are, add --taken.")
    if table.bad_rows:
        raise click.exceptions.Exit(1)


async def _publish(
    settings: Settings, kind: TableKind, file: Path, options: TableOptions, *, wait: bool
) -> Table:
    from recallstream.kafka.publisher import open_publisher
    from recallstream.kafka.topics import ensure_topics
    from recallstream.operations.backfill import Backfill, by_user
    from recallstream.store.store import open_store
    from recallstream.store.untimed import check_kept, clock_for_import
    from recallstream.tables import open_table

    topic = settings.topic(kind)
    await ensure_topics(settings, [topic])
    async with open_store(settings) as store, open_publisher(settings) as publisher:
        scale = settings.scale if "scale" in settings.model_fields_set else store.scale
        scale = scale or settings.scale
        store.check_scale(scale)
        backfill = Backfill(publisher, store, wait=wait)
        with open_table(kind, file, options, scale) as table:
            if kind != "items" and not table.has("time"):
                await check_kept(store)
            clock = await clock_for_import(
                store, kind, table.digest(), table.most_rows, says_taken=table.has("taken")
            )
            batches = table.messages(clock)
            if kind == "recommendations" and not table.has("time"):
                batches = by_user(batches)
            for events in batches:
                await backfill.send(topic, events)
                await asyncio.sleep(0)
        await backfill.finish()
    if not backfill.is_waiting:
        note(f"The events are in {topic}, for workers to store: see `recallstream status`.")
    return table
