"""`recallstream status`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from recallstream.cli.options import CONNECTIONS, with_settings
from recallstream.cli.running import asynchronous
from recallstream.cli.terminal import JSON_FLAG, conclude
from recallstream.settings import Settings

if TYPE_CHECKING:
    from recallstream.operations.status import Status


@click.command()
@JSON_FLAG
@with_settings(*CONNECTIONS)
@asynchronous
async def status(settings: Settings, as_json: bool) -> None:
    """Show the servers, workers, lag and dead letters. Exits with 1 if something is wrong."""
    from recallstream.operations.status import gather_status

    found = await gather_status(settings)
    conclude(found, _lines(found), as_json=as_json)


def _lines(found: Status) -> Iterator[str]:
    sections = {
        "Kafka": found.kafka and [found.kafka["address"]],
        "Redis": found.redis and [_redis(found.redis)],
        "Store": found.store
        and ["format {format}, scale {scale}, {shards} shard(s)".format(**found.store)],
        "Workers": None if found.workers is None else [*map(_worker, found.workers.items())],
        "Lag": found.lag
        and [
            f"{role:<8}{count:>11,}  {topic}"
            for role, topics in found.lag.items()
            for topic, count in topics.items()
        ],
        "Dead letters": None if found.dead_letters is None else [f"{found.dead_letters:,}"],
    }
    for title, lines in sections.items():
        for number, line in enumerate(["unknown"] if lines is None else lines or ["none"]):
            yield f"{'' if number else title:<14}{line}"


def _redis(facts: dict[str, Any]) -> str:
    limit = f"of {facts['limit_bytes'] / 1e6:,.0f} MB" if facts["limit_bytes"] else "with no limit"
    cluster = f"{facts['primaries']} primaries, the fullest with " if facts["primaries"] > 1 else ""
    return (
        f"{facts['address']}, version {facts['version']}, {cluster}"
        f"{facts['used_bytes'] / 1e6:,.1f} MB used {limit}, "
        f"append-only file {'on' if facts['append_only'] else 'off'}, "
        f"{facts['replicas']} replica(s)"
    )


def _worker(entry: tuple[str, dict[str, Any]]) -> str:
    name, facts = entry
    sizes = [f"{facts[what]:,} {what}" for what in ("ratings", "raters", "items") if what in facts]
    state = "not ready" if facts["problems"] else "ready"
    return f"{name} ({','.join(facts['role'])}): {', '.join([state, *sizes])}"
