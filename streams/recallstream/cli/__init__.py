"""The `recallstream` command. Each subcommand imports what it needs only when it runs."""

from typing import Any

import click

from recallstream.cli import backfill, backup, demo, evaluate, inspect, replay, serve, tune
from recallstream.errors import RecallstreamError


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
    backup.export,
    backup.restore,
):
    main.add_command(command)
