"""`recallstream demo`."""

from typing import TYPE_CHECKING, Any

import click

from recallstream.cli.running import asynchronous, note
from recallstream.events import PredictionRequest, Trigger
from recallstream.runtime.logs import configure_logging
from recallstream.settings import Settings

if TYPE_CHECKING:
    from recallstream.client import Client


@click.command()
@asynchronous
async def demo() -> None:
    """Show recalls and predictions for a small sample, on embedded servers."""
    from recallstream.client import connect
    from recallstream.dev.embedded import embedded_worker
    from recallstream.dev.sample import events

    configure_logging("info")
    # No variable of the environment applies, so that the demo runs the same anywhere.
    settings = Settings.model_construct(max_wait=30, http="off")
    async with embedded_worker(settings) as running, connect(running.context.settings) as client:
        await client.publish(*events())
        await _show_recalls(client)
        await _show_other_questions(client)
        await _show_predictions(client)
    note("\nTo send your own events and see the console: recallstream dev --sample")


async def _show_recalls(client: Client) -> None:
    from recallstream.dev.sample import HOBBIES, TITLES, TRIGGER

    click.secho(f"\nWhat does “{TITLES[TRIGGER]}” bring to mind?", bold=True)
    for user_id, hobby in HOBBIES.items():
        trigger = Trigger(request_id=f"recall-{user_id}", user_id=user_id, item_id=TRIGGER, limit=3)
        click.echo(f"\n  {user_id}, who has been shown {hobby} things:")
        for item in (await client.recall(trigger)).items:
            click.echo(f"    {TITLES[item.item_id]:<46} last shown {item.last_recommended:%d %b}")


async def _show_other_questions(client: Client) -> None:
    from recallstream.dev.sample import TITLES

    listed = ["rolling-pin", "plant-pots", "lantern"]
    questions: dict[str, dict[str, Any]] = {
        "Top picks for ana": {"user_id": "ana", "among": "new"},
        "What might ben buy again?": {"user_id": "ben", "among": "taken"},
        f"What goes with a visitor's “{TITLES['tent']}”?": {"basket": ["tent"], "among": "all"},
        "Your recommender's list, re-ranked for cleo": {"user_id": "cleo", "candidates": listed},
    }
    for title, fields in questions.items():
        click.secho(f"\n{title}", bold=True)
        answer = await client.recall(Trigger(request_id="demo", limit=3, explain=True, **fields))
        for item in answer.items:
            because = f" because of {item.because[0]}" if item.because else ""
            click.echo(f"    {TITLES[item.item_id]:<38}{item.score:6.2f}{because}")


async def _show_predictions(client: Client) -> None:
    from recallstream.dev.sample import HOBBIES, TITLES, UNRATED

    click.secho("\nHow would they rate these, from 1 to 5?\n", bold=True)
    answers = [
        await client.predict(
            PredictionRequest(request_id=f"predict-{user_id}", user_id=user_id, item_ids=UNRATED)
        )
        for user_id in HOBBIES
    ]
    click.echo(" " * 42 + "".join(f"{user_id:>6}" for user_id in HOBBIES))
    for n, item_id in enumerate(UNRATED):
        ratings = "".join(f"{answer.predictions[n].rating:6.1f}" for answer in answers)
        click.echo(f"    {TITLES[item_id]:<38}{ratings}")
