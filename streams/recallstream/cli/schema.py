"""`recallstream schema`."""

import json

import click

from recallstream.events.schemas import MODELS, schema_of


@click.command(epilog=f"NAME is one of {', '.join(MODELS)}.")
@click.argument("name", type=click.Choice(list(MODELS)), metavar="[NAME]", required=False)
def schema(name: str | None) -> None:
    """Print the JSON Schema of an event or answer, or of all by name."""
    found = schema_of(name) if name else {each: schema_of(each) for each in MODELS}
    click.echo(json.dumps(found, indent=2))
