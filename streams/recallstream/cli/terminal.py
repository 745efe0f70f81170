"""Print what came from outside, and end a command with its verdict."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from collections.abc import Iterable

    from recallstream.operations.status import Findings

JSON_FLAG = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def show(line: str) -> None:
    """Escape what a terminal would obey: any producer can put it in a message."""
    click.echo("".join(c if c.isprintable() else ascii(c)[1:-1] for c in line))


def shortened(text: str, limit: int = 300) -> str:
    return text if len(text) <= limit else f"{text[:limit]}… ({len(text):,} characters)"


def conclude(findings: Findings, lines: Iterable[str], *, as_json: bool) -> None:
    """Print a report, and exit with 1 if it holds a problem."""
    if as_json:
        click.echo(json.dumps({"ok": not findings.problems} | asdict(findings), indent=2))
    else:
        warnings = [f"Warning: {text}" for text in findings.warnings]
        problems = [f"Problem: {text}" for text in findings.problems]
        for line in (*lines, "", *warnings, *(problems or ["No problems."])):
            show(line)
    if findings.problems:
        raise click.exceptions.Exit(1)
