"""`recallstream tune`: the blends' weights, fitted to the user's own log or to the store."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from recallstream.cli.options import CONNECTIONS, Command, with_settings
from recallstream.cli.quality_options import (
    RECALL_SETTINGS,
    FileToWrite,
    rating_options,
    recall_options,
    show,
    working,
)
from recallstream.cli.running import note
from recallstream.errors import RecallstreamError
from recallstream.settings import Settings

if TYPE_CHECKING:
    from recallstream.offline.blends import Blend
    from recallstream.tables import TableOptions

_STORE_SETTINGS = (*CONNECTIONS, "retention")


def _with_destination(command: Command) -> Command:
    for option in (
        click.option("--undo", is_flag=True, help="Withdraw what --apply published."),
        click.option(
            "--apply",
            is_flag=True,
            help="Publish the weights if they did better. Workers follow without a restart.",
        ),
        click.option(
            "--output",
            "-o",
            type=FileToWrite(),
            help="The settings file to write. Any other settings in it are kept.  "
            "[default: tuned.toml, or none with --apply]",
        ),
    ):
        command = option(command)
    return command


@click.group(invoke_without_command=True)
@_with_destination
@with_settings(*RECALL_SETTINGS, *_STORE_SETTINGS)
def tune(**job: Any) -> None:
    """Fit the blends on the earlier part of a log, and keep them if they do better on the rest.

    With no COMMAND it fits both, and with no FILE it reads the store.
    """
    context = click.get_current_context()
    if context.invoked_subcommand:
        if ParameterSource.COMMANDLINE in map(context.get_parameter_source, context.params):
            raise click.UsageError(f"Give the flags after {context.invoked_subcommand!r}.")
        return
    from recallstream.offline.blends import PREDICTION, RECALL

    failures = []
    for blend in (RECALL, PREDICTION):
        try:
            _Job(blend, **job).run()
        except _TooLittle as error:
            # Many teams have no ratings, and some have nothing else.
            note(f"The {blend.name} blend is left as it is. {error}")
            failures.append(blend)
    if len(failures) == 2:
        raise RecallstreamError("The store has too little to fit either blend.")


@tune.command("ratings")
@_with_destination
@rating_options(*_STORE_SETTINGS, needs_file=False)
def tune_ratings(
    file: Path | None, max_cases: int | None, table_options: TableOptions, **job: Any
) -> None:
    """Fit the prediction blend to the ratings in FILE, or in the store."""
    from recallstream.offline.blends import PREDICTION
    from recallstream.offline.inputs import load_ratings

    read = partial(load_ratings, file, table_options, job["settings"]) if file else None
    _Job(PREDICTION, **job).run(read, **{"max_cases": max_cases} if max_cases else {})


@tune.command("recall")
@_with_destination
@recall_options(*_STORE_SETTINGS, needs_file=False)
def tune_recall(
    file: Path | None,
    items: Path | None,
    every: int | None,
    table_options: TableOptions,
    items_options: TableOptions,
    **job: Any,
) -> None:
    """Fit the recall blend to the revisits and the next new items in FILE, or in the store."""
    from recallstream.offline.blends import RECALL
    from recallstream.offline.recall_log import load_recall_log

    if items and not file:
        raise click.UsageError("--items goes with a FILE. The store has its own items.")
    others = table_options, items, items_options, job["settings"]
    read = partial(load_recall_log, file, *others, may_be_ratings=True) if file else None
    _Job(RECALL, **job).run(read, every=every)


class _TooLittle(RecallstreamError):
    """The log has too few cases to fit and judge."""


@dataclass
class _Job:
    blend: Blend
    settings: Settings
    output: Path | None
    apply: bool
    undo: bool
    as_json: bool = False

    def run(self, read_file: Callable[[], tuple[Any, int]] | None = None, **options: Any) -> None:
        from recallstream.answering.weights import weights_in_force
        from recallstream.offline.settings_file import read_document
        from recallstream.runtime.event_loop import run

        if self.undo:
            if read_file or self.apply or self.output:
                raise click.UsageError("--undo goes with no FILE, --apply or --output.")
            self._publish(None, "Withdrew the published {} weights. The settings' apply again.")
            return
        if not (self.output or self.apply):
            self.output = FileToWrite().convert("tuned.toml", None, None)
        if self.output:
            read_document(self.output)  # Refused now, and not after the work.
        published = run(self._read_published()) if self.apply or not read_file else {}
        current = weights_in_force(self.blend.name, self.settings, published)
        log, bad_rows = read_file() if read_file else (run(self._read_store()), 0)
        with working("Tuning") as progress:
            try:
                tuning = self.blend.tune(log, weights=current, progress=progress, **options)
            except ValueError as error:
                raise _TooLittle(str(error)) from None
        show(tuning, self.blend.report, self.as_json, bad_rows)
        if tuning.is_better:
            self._keep(asdict(tuning.weights))
        else:
            what = self.output or f"the {self.blend.name} blend"
            note(f"The current weights did at least as well, so {what} is unchanged.")

    def _keep(self, weights: dict[str, float]) -> None:
        from recallstream.offline.settings_file import save_table

        if self.output:
            save_table(self.output, table := f"{self.blend.name}_weights", weights)
            note(f"Wrote [{table}] to {self.output}. Give it to `worker` with --config.")
        if self.apply:
            self._publish(weights, "Published the {} weights. `tune --undo` withdraws them.")

    def _publish(self, weights: dict[str, float] | None, done: str) -> None:
        from recallstream.operations.weights import publish_weights
        from recallstream.runtime.event_loop import run

        run(publish_weights(self.settings, {self.blend.name: weights}))
        note(done.format(self.blend.name))

    async def _read_published(self) -> dict[str, dict[str, float]]:
        from recallstream.store.reads import read_weights
        from recallstream.store.store import open_store

        async with open_store(self.settings) as store:
            return await read_weights(store)

    async def _read_store(self) -> Any:
        from recallstream.store.store import open_store

        async with open_store(self.settings) as store:
            log, share = await self.blend.read_store(store, store.stored_scale())
        if share < 1:
            note(f"The store is large, so this reads 1 in {1 / share:,.0f} of its users.")
        return log
