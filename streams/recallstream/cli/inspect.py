"""Commands that show what is stored."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from recallstream.cli.options import CONNECTIONS, with_settings
from recallstream.cli.running import asynchronous, note
from recallstream.cli.terminal import JSON_FLAG
from recallstream.settings import Settings

if TYPE_CHECKING:
    from recallstream.store.store import Store


@click.command()
@click.argument("user")
@click.option("--matrix", is_flag=True, help="Print their feature relation matrix instead.")
@click.option(
    "--method",
    type=click.Choice(["binary", "proportional", "asymptotic"]),
    default="proportional",
    show_default=True,
    help="Which matrix.",
)
@with_settings(*CONNECTIONS, "history", "history_cap", "retention", "languages")
@asynchronous
async def inspect(settings: Settings, user: str, matrix: bool, method: str) -> None:
    """Print all that is held on one user, as JSON."""
    from recallstream.store.store import open_store
    from recallstream.store.users import describe_user

    async with open_store(settings) as store:
        if store.scale is None:
            note(f"Redis holds nothing under the prefix {settings.prefix!r}.")
        held = await (_matrix(store, user, method) if matrix else describe_user(store, user))
    click.echo(json.dumps(held, indent=2))


async def _matrix(store: Store, user: str, method: str) -> dict[str, Any]:
    from recallmodels.recall import relation_matrix
    from recallstream.answering.models import Models
    from recallstream.store.histories import StoredHistory, read_histories
    from recallstream.store.reads import read_items

    stored = StoredHistory()
    if store.scale:
        stored = (await read_histories(store, [user]))[0][user]
    models = Models(store.settings, store.hasher)
    history = models.history(stored)
    items = await read_items(store, list(set(history.item_ids[: history.recommendations])))
    models.put_items(items)
    models.forget(b"", [(i.item_id, i.erased_until) for i in items if i.erased_until is not None])
    try:
        found, names = relation_matrix(models.catalogue, models.related(stored), method)
    except ValueError as error:
        raise click.ClickException(str(error)) from None
    entries = found.tocoo()
    matrix: dict[str, dict[str, float]] = {}
    for i, j, value in zip(entries.row, entries.col, entries.data.tolist(), strict=True):
        matrix.setdefault(names[i], {})[names[j]] = value
    return {"user_id": user, "method": method, "matrix": matrix}


@click.command()
@JSON_FLAG
@with_settings(*CONNECTIONS, "retention")
@asynchronous
async def experiment(settings: Settings, as_json: bool) -> None:
    """Show each arm's take rate in the live tests of recall methods."""
    from recallstream.store.experiments import experiment_results
    from recallstream.store.store import open_store

    async with open_store(settings) as store:
        results = await experiment_results(store)
    if as_json:
        click.echo(json.dumps(asdict(results), indent=2))
        return
    for name, result in results.experiments.items():
        click.echo(f"Experiment {name!r}, with 95% intervals")
        for arm in result.arms:
            click.echo(
                f"  {arm.method!r:<16}{arm.users:>9,} users {arm.shown:>11,} shown "
                f"{arm.taken:>9,} taken   {arm.take_rate:.1%} ({arm.low:.1%} to {arm.high:.1%})"
            )
        for gap in result.differences:
            click.echo(
                f"  {gap.method!r} − {gap.control!r}: {gap.difference:+.1%} "
                f"({gap.low:+.1%} to {gap.high:+.1%}), p = {gap.p_value:.2g}"
            )
    if not results.experiments:
        note("No experiment has answered a trigger. Start one with [experiment] in the settings.")
    click.echo(f"Unmatched feedback: {results.unmatched:,}")
