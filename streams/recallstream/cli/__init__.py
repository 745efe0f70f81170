"""The `recallstream` command. Each subcommand imports what it needs only when it runs."""

from typing import Any

import click

from recallstream.errors import RecallstreamError


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except RecallstreamError as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=_Commands, context_settings={"max_content_width": 100})
@click.version_option(package_name="recallstream")
def main() -> None:
    """Recall and rating prediction beside a live recommender, on Kafka and Redis."""
