import json
from contextlib import ExitStack
from dataclasses import asdict
from importlib import import_module
from pathlib import Path

import click

from benchmarks.plot import plot_sizes
from benchmarks.service.rig import apache_kafka

IN_PROCESS = ("rating", "recall", "new", "items", "commands", "evaluate")
ON_SERVERS = (
    "ingest",
    "mapped",
    "answers",
    "rankers",
    "crowd",
    "latency",
    "fairness",
    "size",
    "peaks",
)
ON_CLUSTERS, BY_NAME = ("shards",), ("volume",)
USUAL = IN_PROCESS + ON_SERVERS + ON_CLUSTERS


@click.command()
@click.argument("groups", nargs=-1, type=click.Choice(USUAL + BY_NAME))
@click.option("--quick", is_flag=True, help="Smaller inputs.")
@click.option("--json", "json_file", type=Path, help="Also write the rows to this file.")
@click.option("--plot", type=Path, help="Draw the size group's rows in this PNG file.")
def main(groups, quick, json_file, plot):
    """Measure each row beside its reference. A ratio above 1 means that recallstream is ahead."""
    rows, kafka = [], None
    with ExitStack() as stack:
        for group in groups or USUAL:
            if group in IN_PROCESS:
                measured = import_module(f"benchmarks.speed_{group}").measure(quick)
            else:
                kafka = kafka or stack.enter_context(apache_kafka())
                measured = import_module(f"benchmarks.service.{group}").measure(kafka, quick)
            for row in measured:
                click.echo(row)
                rows.append(row)
    if json_file:
        json_file.write_text(json.dumps([asdict(r) | {"ratio": r.ratio} for r in rows], indent=1))
    if plot:
        plot_sizes(rows, plot)


main()
