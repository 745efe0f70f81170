"""`recallstream dead-letters list` and `resend`."""

import json
from contextlib import nullcontext
from datetime import datetime
from typing import TYPE_CHECKING, Any, get_args

import click
from pydantic import TypeAdapter, ValidationError

from recallstream.cli.options import CONNECTIONS, REGISTRY, Command, with_settings
from recallstream.cli.running import asynchronous, note
from recallstream.cli.terminal import JSON_FLAG, shortened, show
from recallstream.errors import Problem, Unreachable
from recallstream.events.fields import from_micros
from recallstream.events.timestamps import record_time
from recallstream.settings import Settings

if TYPE_CHECKING:
    from recallstream.kafka.dead_letters import Letter

_KAFKA_ONLY = [name for name in CONNECTIONS if not name.startswith(("redis", "hash"))] + [*REGISTRY]


def _time(text: str) -> datetime:
    try:
        return TypeAdapter(datetime).validate_python(text)
    except ValidationError:
        raise click.BadParameter(f"{text!r} is not RFC 3339 or a Unix time") from None


def _with_filters(command: Command) -> Command:
    kind, offset = click.Choice(get_args(Problem)), click.IntRange(min=0)
    for option in (
        click.option("--until", type=_time, metavar="TIME", help="Refused before this time."),
        click.option("--since", type=_time, metavar="TIME", help="Refused at this time or later."),
        click.option("--to-offset", type=offset, help="Up to and including this offset."),
        click.option("--from-offset", type=offset, default=0, help="From this listed offset."),
        click.option("--topic", "topics", multiple=True, help="From this topic. Repeatable."),
        click.option("--kind", "kinds", type=kind, multiple=True, help="Refused as. Repeatable."),
    ):
        command = option(command)
    return command


@click.group()
def dead_letters() -> None:
    """List the messages that workers refused, or send them again."""


@dead_letters.command("list")
@_with_filters
@JSON_FLAG
@with_settings(*_KAFKA_ONLY)
@asynchronous
async def list_letters(settings: Settings, as_json: bool, **filters: Any) -> None:
    """Print each dead letter with its origin and reason, oldest first."""
    from recallstream.kafka.inspector import open_inspector
    from recallstream.operations.letters import Selection, read_letters
    from recallstream.registry.schemas import decoded, schemas_of

    count, schemas = 0, schemas_of(settings)
    async with open_inspector(settings) as inspector:
        async for batch in read_letters(settings, inspector, Selection(**filters)):
            count += len(batch)
            texts: list[dict[str, str]] = [{}] * len(batch)
            try:
                if schemas:
                    texts = await decoded(schemas, [letter or it for it, letter in batch])
            except Unreachable as error:
                note(f"{error} Letters are shown undecoded.")
                schemas = None
            for found, text in zip(batch, texts, strict=True):
                facts = _facts(*found) | text
                if as_json:
                    click.echo(json.dumps(facts))
                else:
                    _show_letter(facts)
    note(f"{count:,} dead letter(s).")


def _facts(record: Any, letter: Letter | None) -> dict[str, Any]:
    def text(data: bytes | None) -> str | None:
        return None if data is None else data.decode(errors="backslashreplace")

    facts = {
        "partition": record.partition,
        "offset": record.offset,
        "time": f"{from_micros(record_time(record)):%Y-%m-%dT%H:%M:%SZ}",
        "key": text(record.key),
        "value": text(record.value),
        "headers": {name: text(value) for name, value in (letter or record).headers},
    }
    if letter is None:
        return facts | {"kind": None, "reason": "not written by a worker", "origin": None}
    origin = {name: getattr(letter, name) for name in ("topic", "partition", "offset", "timestamp")}
    why = {"kind": letter.kind, "reason": letter.reason, "truncated": letter.is_truncated}
    return facts | why | {"origin": origin}


def _show_letter(facts: dict[str, Any]) -> None:
    title = f"Offset {facts['offset']}, {facts['time']}"
    if origin := facts["origin"]:
        title += ": {kind}, from {topic}:{partition} at offset {offset}".format(**facts | origin)
    show(title + (" (truncated)" if facts.get("truncated") else ""))
    show(f"  {facts['reason']}")
    key = f"; the key is {facts['key']}" if facts["key"] else ""
    show(f"  {shortened(facts['value'] or f'(no value{key})')}")


@dead_letters.command()
@_with_filters
@click.option("--dry-run", is_flag=True, help="Say what would be sent, and send nothing.")
@with_settings(*_KAFKA_ONLY)
@asynchronous
async def resend(settings: Settings, dry_run: bool, **filters: Any) -> None:
    """Publish dead letters again, with their first timestamp, key and headers.

    One from your own topic is mapped by the rules in --config and published to recallstream's
    topics, never to yours. Exits with 1 if any letter can't be sent.
    """
    from recallstream.kafka.inspector import open_inspector
    from recallstream.kafka.publisher import open_publisher
    from recallstream.operations.letters import Resender, Selection, read_letters

    def word(outcome: str) -> str:
        return f"would be {outcome}" if dry_run else outcome

    def tell(record: Any, outcome: str, detail: str) -> None:
        show(f"Offset {record.offset} {word(outcome)}: {detail}")

    async with (
        open_inspector(settings) as inspector,
        nullcontext() if dry_run else open_publisher(settings) as publisher,
    ):
        resender = Resender(settings, publisher, tell)
        async for batch in read_letters(settings, inspector, Selection(**filters)):
            await resender.resend(batch)
    counts = resender.outcomes
    note(", ".join(f"{count:,} {word(outcome)}" for outcome, count in counts.items()) + ".")
    if counts["refused"]:
        raise click.exceptions.Exit(1)
