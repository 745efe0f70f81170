"""`recallstream evaluate`: quality on the user's own log."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from recallstream.cli.quality_options import (
    FileToWrite,
    rating_options,
    recall_options,
    show,
    working,
)
from recallstream.settings import Settings

if TYPE_CHECKING:
    from recallstream.tables import TableOptions

_PLOT = click.option(
    "--plot",
    type=FileToWrite(".png", ".svg", ".pdf"),
    help="Draw quality by history length and by amount of data, as PNG, SVG or PDF.",
)


@click.group()
def evaluate() -> None:
    """Measure the methods on your own log. Needs no server."""


@evaluate.command("ratings")
@click.option(
    "--method",
    "methods",
    multiple=True,
    default=("blend", "community"),
    show_default=True,
    help="A prediction method. Repeatable.",
)
@click.option(
    "--protocol",
    type=click.Choice(["folds", "stream"]),
    default="folds",
    show_default=True,
    help="Hold out each of five folds in turn, or predict each rating from the earlier ones.",
)
@click.option(
    "--shuffle/--no-shuffle",
    default=True,
    help="Without shuffling, the folds are five blocks of the file, as MovieLens' u1 to u5 are.",
)
@click.option("--seed", type=click.IntRange(min=0), default=0, help="Seeds the shuffle.")
@_PLOT
@rating_options()
def evaluate_ratings(
    file: Path,
    methods: tuple[str, ...],
    protocol: str,
    shuffle: bool,
    seed: int,
    plot: Path | None,
    max_cases: int | None,
    as_json: bool,
    settings: Settings,
    table_options: TableOptions,
) -> None:
    """Predict held-out ratings of FILE, and report the errors."""
    from recallmodels import rating
    from recallmodels.evaluation.rating import evaluate_ratings
    from recallstream.offline import inputs, reports
    from recallstream.settings import check_names, weights_in

    if plot:
        from recallstream.offline import plots
    check_names("--method", methods, rating.METHODS)
    weights = weights_in(settings, "prediction_weights", rating.Weights)
    log, bad_rows = inputs.load_ratings(file, table_options, settings)
    with working("Predicting") as progress:
        report = evaluate_ratings(
            log,
            protocol=protocol,
            methods=methods,
            weights=weights,
            shuffle=shuffle,
            seed=seed,
            max_cases=max_cases,
            curves=bool(plot),
            progress=progress,
        )
    show(report, reports.rating_report, as_json, bad_rows)
    if plot:
        plots.save(plots.rating_figure(report), plot)


_METHODS = click.option(
    "--method", "methods", multiple=True, help="A recall method. Repeatable.  [default: all]"
)


@evaluate.command("recall")
@_METHODS
@_PLOT
@recall_options()
def evaluate_recall(**arguments: Any) -> None:
    """Report how often a recall foresees the item that a user of FILE goes back to."""
    _evaluate_takes(is_next=False, **arguments)


@evaluate.command("next")
@_METHODS
@_PLOT
@recall_options()
def evaluate_next(**arguments: Any) -> None:
    """Report how often `among: new` foresees the next new item that a user of FILE takes.

    FILE holds recommendations, or ratings if it has a rating column and no taken column.
    """
    _evaluate_takes(is_next=True, **arguments)


def _evaluate_takes(
    is_next: bool,
    file: Path,
    items: Path | None,
    methods: tuple[str, ...],
    plot: Path | None,
    every: int | None,
    as_json: bool,
    settings: Settings,
    table_options: TableOptions,
    items_options: TableOptions,
) -> None:
    from recallmodels import recall
    from recallmodels.evaluation import recall as protocols
    from recallstream.offline import recall_log, reports
    from recallstream.settings import check_names, weights_in

    if plot:
        from recallstream.offline import plots
    check_names("--method", methods, recall.METHODS)
    weights = weights_in(settings, "recall_weights", recall.Weights)
    tables = file, table_options, items, items_options
    log, bad_rows = recall_log.load_recall_log(*tables, settings, may_be_ratings=is_next)
    with working("Recalling") as progress:
        report = (protocols.evaluate_next if is_next else protocols.evaluate_recall)(
            log.catalogue,
            log.columns,
            methods=methods or recall.METHODS,
            weights=weights,
            every=every,
            curves=bool(plot) or as_json,
            progress=progress,
            **log.options,
        )
    cases = "next new items" if is_next else "revisits"
    show(report, partial(reports.recall_report, cases=cases), as_json, bad_rows)
    if plot:
        plots.save(plots.recall_figure(report, cases), plot)
