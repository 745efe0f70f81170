"""Gather the state of a deployment from whichever of its servers answer."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from recallstream.errors import RecallstreamError
from recallstream.events.kinds import DEAD_LETTERS, REQUESTS
from recallstream.events.positions import Positions, position_of
from recallstream.kafka.connection import name_of
from recallstream.kafka.inspector import Inspector, Spans, open_inspector
from recallstream.kafka.topics import own_topics, weaknesses
from recallstream.settings import Settings
from recallstream.store.connection import address, check_primaries, connect, fullest, unverified
from recallstream.store.layout import FORMAT_VERSION
from recallstream.store.presence import live_workers
from recallstream.store.store import Store

_NEARLY_FULL = 0.9


@dataclass
class Findings:
    problems: list[str] = field(default_factory=list)
    """Each makes the command fail."""
    warnings: list[str] = field(default_factory=list)

    @contextmanager
    def noting(self) -> Iterator[None]:
        """Note a failure and go on, so that one fault doesn't hide the others."""
        try:
            yield
        except RecallstreamError as error:
            if str(error) not in self.problems:
                self.problems.append(str(error))


@dataclass
class Status(Findings):
    """A part is None if it could not be learnt."""

    kafka: dict[str, Any] | None = None
    redis: dict[str, Any] | None = None
    store: dict[str, Any] | None = None
    workers: dict[str, dict[str, Any]] | None = None
    lag: dict[str, dict[str, int]] | None = None
    """Role → topic → offsets still to be read."""
    dead_letters: int | None = None


async def gather_status(settings: Settings) -> Status:
    status, positions = Status(), None
    with status.noting():
        positions = await _ask_redis(settings, status)
    with status.noting():
        async with open_inspector(settings) as inspector:
            await _ask_kafka(settings, inspector, positions, status)
    if status.workers is not None:
        status.problems += _worker_problems(status.workers, status.lag or {})
        status.warnings += _mixed_embeddings(status.workers)
    return status


async def _ask_redis(settings: Settings, status: Status) -> Positions | None:
    async with connect(settings) as redis:
        _note_servers(address(settings), await check_primaries(redis), status)
        store = Store(redis, settings)
        status.workers = await live_workers(store)
        with status.noting():
            await store.open()
            status.store = {
                "format": FORMAT_VERSION,
                "scale": str(store.stored_scale()),
                "shards": len(store.shards),
            }
            return await store.positions()
    return None


def _note_servers(where: str, primaries: list[dict[str, Any]], status: Status) -> None:
    """Of a cluster, the memory is that of its fullest primary, and the rest that of its weakest."""
    info = fullest(primaries)
    used, limit = info.get("used_memory", 0), info.get("maxmemory", 0)
    status.redis = {
        "address": where,
        "version": str(info.get("redis_version", "unknown")),
        "primaries": len(primaries),
        "used_bytes": used,
        "limit_bytes": limit or None,
        "append_only": all(each.get("aof_enabled") for each in primaries),
        "replicas": min(each.get("connected_slaves", 0) for each in primaries),
    }
    status.warnings += unverified(info)
    if limit and used > _NEARLY_FULL * limit:
        status.problems.append(
            f"Redis uses {used / limit:.0%} of its maxmemory, and at 100% ingest stops. "
            "Raise maxmemory, or lower `retention`."
        )
    disk_states = ("aof_last_write_status", "rdb_last_bgsave_status")
    if any(each.get(state) == "err" for each in primaries for state in disk_states):
        status.problems.append("Redis' last write to its disk failed: see its log.")
    if not all(each.get("aof_enabled", True) for each in primaries):
        status.warnings.append(
            "Redis has no append-only file, so a restart loses events, and only those that "
            "Kafka still has come back. Set appendonly yes."
        )


async def _ask_kafka(
    settings: Settings, inspector: Inspector, positions: Positions | None, status: Status
) -> None:
    wanted = {*own_topics(settings), *(source.topic for source in settings.sources)}
    missing = sorted(wanted - inspector.topics.keys())
    status.kafka = {"address": settings.kafka, "missing_topics": missing}
    if missing:
        status.problems.append(f"Kafka lacks topics: {', '.join(missing)}.")
    status.warnings += await weak_topics(settings, inspector)
    status.dead_letters = sum(
        map(len, (await inspector.retained(settings.topic(DEAD_LETTERS))).values())
    )

    async def commits(role: str, held: Spans) -> Positions:
        found = await inspector.committed(settings.prefix + role, held)
        return {name_of(partition): offset for partition, offset in found.items()}

    held = await inspector.retained(*settings.write_topics)
    # Redis' positions are the truth. The commits, which follow them, stand in without it.
    if positions is None:
        reached = await commits("ingest", held)
    else:
        names = await inspector.names({partition.topic for partition in held}) if held else {}
        reached = {name_of(p): position_of(name, positions) for p, name in names.items()}
    status.lag = {"ingest": _unread(held, reached)}
    for kind in REQUESTS:
        held = await inspector.retained(*settings.topics_of(kind))
        # Workers start a team's own topic of requests at its end.
        ends = {
            name_of(p): s.stop for p, s in held.items() if p.topic != settings.topic(kind.topic)
        }
        status.lag[kind.role] = _unread(held, ends | await commits(kind.role, held))


async def weak_topics(settings: Settings, inspector: Inspector) -> list[str]:
    found = await weaknesses(inspector.admin, settings)
    return [f"These topics {weakness}: {', '.join(names)}." for weakness, names in found.items()]


def _unread(held: Spans, reached: Positions) -> dict[str, int]:
    unread: dict[str, int] = {}
    for partition, span in held.items():
        start = max(reached.get(name_of(partition), 0), span.start)
        unread[partition.topic] = unread.get(partition.topic, 0) + len(range(start, span.stop))
    return unread


def _mixed_embeddings(workers: Mapping[str, Mapping[str, Any]]) -> Iterator[str]:
    held: dict[str, int] = max(
        (w.get("embeddings", {}) for w in workers.values()), key=len, default={}
    )
    if len(held) > 1:
        commonest = sorted(held, key=held.__getitem__, reverse=True)[:5]
        yield (
            f"Embeddings have {len(held):,} lengths, and only equal ones are compared: "
            + ", ".join(f"{held[length]:,} of {length} numbers" for length in commonest)
            + ". Send every item's from one model."
        )


def _worker_problems(
    workers: Mapping[str, Mapping[str, Any]], lag: Mapping[str, Mapping[str, int]]
) -> Iterator[str]:
    roles = {role for worker in workers.values() for role in worker["role"]}
    if "ingest" not in roles:
        yield "No worker has the ingest role, so no event is being stored."
    # A team may want only recalls, or only predictions: a role is missed once it is asked for.
    for role in (kind.role for kind in REQUESTS if kind.role not in roles):
        if waiting := sum(lag.get(role, {}).values()):
            yield f"No worker has the {role} role, and {waiting:,} request(s) wait."
    for name, worker in workers.items():
        for part, problem in worker["problems"].items():
            yield f"Worker {name}, {part}: {problem}"
