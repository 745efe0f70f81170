"""The `recallstream` command. Each subcommand imports what it needs only when it runs."""

from typing import Any

import click

from recallstream.cli import (
    backfill,
    backup,
    check,
    dead_letters,
    demo,
    evaluate,
    inspect,
    remap,
    replay,
    schema,
    serve,
    status,
    tune,
)
from recallstream.errors import RecallstreamError
from recallstream.runtime.garbage import collect_garbage_rarely


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (RecallstreamError, OSError) as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=_Commands, context_settings={"max_content_width": 100})
@click.version_option(package_name="recallstream")
def main() -> None:
    """Recall and rating prediction beside a live recommender, on Kafka and Redis."""
    collect_garbage_rarely()


for command in (
    demo.demo,
    serve.dev,
    serve.worker,
    replay.replay,
    backfill.import_table,
    evaluate.evaluate,
    tune.tune,
    inspect.inspect,
    inspect.experiment,
    check.check,
    remap.remap,
    status.status,
    dead_letters.dead_letters,
    backup.export,
    backup.restore,
    schema.schema,
):
    main.add_command(command)
