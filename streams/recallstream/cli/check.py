"""`recallstream check`."""

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from recallstream.cli.options import EVERY_FLAG, with_settings
from recallstream.cli.running import asynchronous
from recallstream.cli.terminal import JSON_FLAG, conclude, shortened
from recallstream.settings import Settings

if TYPE_CHECKING:
    from recallstream.operations.check import Check

_PLACE = "    partition {partition}, offset {offset}: "


@click.command()
@click.option(
    "--latest",
    type=click.IntRange(min=1),
    default=100,
    show_default=True,
    help="Try this many messages from the end of each partition of a mapped topic.",
)
@JSON_FLAG
@with_settings(*EVERY_FLAG)
@asynchronous
async def check(settings: Settings, latest: int, as_json: bool) -> None:
    """Try the settings, connections and mapping, and say what a worker would do.

    It writes nothing, and exits with 1 if a worker would not start or would refuse a message.
    """
    from recallstream.operations.check import run_check

    found = await run_check(settings, latest)
    conclude(found, _lines(found), as_json=as_json)


def _lines(found: Check) -> Iterator[str]:
    yield from found.passed
    for topic, outcome in found.topics.items():
        yield ""
        yield f"{topic}: the latest {outcome.messages:,} message(s)"
        for name, tally in outcome.events.items():
            yield f"  {tally.count:,} {name} event(s)"
            for event in tally.examples:
                yield "    " + shortened(json.dumps(event, ensure_ascii=False))
        if outcome.ignored.count:
            yield f"  {outcome.ignored.count:,} ignored, as no rule wants them"
            for example in outcome.ignored.examples:
                yield _PLACE.format(**example) + shortened(example["value"])
        for kind, tally in outcome.refused.items():
            yield f"  {tally.count:,} refused as {kind}"
            for example in tally.examples:
                yield _PLACE.format(**example) + example["reason"]
