"""`recallstream export` and `restore`."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO

import click

from recallstream.cli.options import CONNECTIONS, EXISTING_FILE, with_settings
from recallstream.cli.running import asynchronous, note
from recallstream.runtime.files import replacing
from recallstream.settings import Settings


@click.command()
@click.argument("file", default="-", type=click.Path(dir_okay=False, allow_dash=True))
@with_settings(*CONNECTIONS)
@asynchronous
async def export(settings: Settings, file: str) -> None:
    """Write all that Redis holds to FILE, or standard output, while workers go on running."""
    from recallstream.store.export import export as lines_of
    from recallstream.store.store import open_store

    async with open_store(settings) as store:
        with _output(file) as output:
            async for line in lines_of(store):
                output.write(line)


def _output(file: str) -> AbstractContextManager[IO[bytes]]:
    """A failed export never replaces the last good one. A pipe or a device is written as it is."""
    path = Path(file)
    if file == "-" or (path.exists() and not path.is_file()):
        return click.open_file(file, "wb")
    return replacing(path, private=True)


@click.command()
@click.argument("file", type=EXISTING_FILE)
@click.option("--replace", is_flag=True, help="Delete what Redis holds under the prefix first.")
@with_settings(*CONNECTIONS, "scale", "shards")
@asynchronous
async def restore(settings: Settings, file: Path, replace: bool) -> None:
    """Load an export. Workers then read Kafka on from where the export began."""
    from recallstream.store.connection import connect
    from recallstream.store.restore import restore as load

    async with connect(settings) as redis:
        note(f"Restored {await load(redis, settings, file, replace=replace):,} records.")
