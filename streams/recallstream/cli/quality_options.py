"""What `evaluate` and `tune` share."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from recallstream.cli.options import EXISTING_FILE, Command, with_settings
from recallstream.cli.table_options import with_items_options, with_table_options
from recallstream.cli.terminal import JSON_FLAG
from recallstream.errors import RecallstreamError

RECALL_SETTINGS = ("history", "history_cap", "crowd_size", "languages", "scale")


def _together(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def rating_options(*settings: str, needs_file: bool = True) -> Callable[[Command], Command]:
    return _together(
        click.argument("file", type=EXISTING_FILE, required=needs_file),
        click.option(
            "--max-cases",
            type=click.IntRange(min=5),
            help="Score an even sample of this many ratings. All are still learnt.",
        ),
        JSON_FLAG,
        with_settings("scale", *settings),
        with_table_options,
    )


def recall_options(*settings: str, needs_file: bool = True) -> Callable[[Command], Command]:
    return _together(
        click.argument("file", type=EXISTING_FILE, required=needs_file),
        click.option(
            "--items",
            type=EXISTING_FILE,
            help="The items' content. Each flag from --columns on has a twin for this file: "
            "--items-columns, --items-map and so on.",
        ),
        click.option(
            "--every",
            metavar="N",
            type=click.IntRange(min=1),
            help="Score every Nth case.  [default: an even sample of some thousands]",
        ),
        JSON_FLAG,
        with_settings(*RECALL_SETTINGS, *settings),
        with_table_options,
        with_items_options,
    )


class FileToWrite(click.Path):
    """Refused at once, not after the work, if it has the wrong suffix or nowhere to go."""

    def __init__(self, *suffixes: str) -> None:
        super().__init__(dir_okay=False, writable=True, path_type=Path)
        self._suffixes = suffixes

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Path:
        path = Path(os.fsdecode(super().convert(value, param, ctx)))
        if self._suffixes and path.suffix.lower() not in self._suffixes:
            self.fail(f"the name must end in {' or '.join(self._suffixes)}", param, ctx)
        if path.exists() and not path.is_file():
            self.fail(f"{path} is not a regular file", param, ctx)
        if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
            self.fail(f"{path.parent} is not a folder that can be written to", param, ctx)
        return path


@contextmanager
def working(label: str) -> Iterator[Callable[[float, float], None]]:
    """Show progress, and pass on what the models say about a log that they can't use."""
    from recallstream.runtime.progress import progress_bar

    try:
        with progress_bar(label) as progress:
            yield progress
    except ValueError as error:
        raise RecallstreamError(str(error)) from None


def show(result: Any, as_text: Callable[[Any], str], as_json: bool, bad_rows: int) -> None:
    from recallstream.offline.reports import as_data

    if as_json:
        click.echo(json.dumps(as_data(result) | {"bad_rows": bad_rows}, indent=2))
    else:
        click.echo(as_text(result))
