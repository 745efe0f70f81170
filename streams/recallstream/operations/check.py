"""Try the settings, the connections and the mapping as a worker would, and write nothing."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from recallstream.answering.service import questions_of
from recallstream.errors import BadEvent
from recallstream.events.fields import from_micros
from recallstream.events.kinds import KINDS, Kind
from recallstream.events.mapping import Mapping
from recallstream.events.reader import EventReader
from recallstream.events.timestamps import first_time
from recallstream.events.wire import as_json
from recallstream.http.address import address_of
from recallstream.kafka.inspector import Inspector, open_inspector
from recallstream.kafka.topics import Cluster, own_topics
from recallstream.operations.status import Findings, weak_topics
from recallstream.registry.client import Registry
from recallstream.registry.schemas import schemas_of
from recallstream.settings import Settings
from recallstream.store.connection import address, check_primaries, connect, fullest, unverified
from recallstream.store.store import OldFormat, Store

_EXAMPLES = 3


@dataclass
class Tally:
    count: int = 0
    examples: list[Any] = field(default_factory=list)

    def add(self, example: Any) -> None:
        self.count += 1
        if len(self.examples) < _EXAMPLES:
            self.examples.append(example)


@dataclass
class TopicOutcome:
    """What a worker would do with the latest messages of one mapped topic."""

    messages: int = 0
    events: dict[str, Tally] = field(default_factory=dict)
    """By type."""
    ignored: Tally = field(default_factory=Tally)
    refused: dict[str, Tally] = field(default_factory=dict)
    """By kind of reason."""


@dataclass
class Check(Findings):
    passed: list[str] = field(default_factory=list)
    topics: dict[str, TopicOutcome] = field(default_factory=dict)


async def run_check(settings: Settings, latest: int) -> Check:
    check = Check()
    with check.noting():
        questions_of(settings)
        address_of(settings)
        check.passed.append("The settings are valid.")
    with check.noting():
        async with connect(settings) as redis:
            check.warnings += unverified(fullest(await check_primaries(redis)))
            store = Store(redis, settings)
            try:
                await store.open()
                action = "use the store there" if store.scale else "create a store there"
            except OldFormat:
                action = "upgrade the store there, after which older workers store nothing"
            store.check_settings()
        check.passed.append(f"Redis answers at {address(settings)}. A worker would {action}.")
    if settings.schema_registry:
        with check.noting():
            await (registry := Registry(settings)).check()
            check.passed.append(f"The schema registry answers at {registry.address}.")
    with check.noting():
        async with open_inspector(settings) as inspector:
            missing = sorted(set(own_topics(settings)) - inspector.topics.keys())
            action = f" A worker would create {', '.join(missing)}." if missing else ""
            check.passed.append(f"Kafka answers at {settings.kafka}.{action}")
            check.warnings += await weak_topics(settings, inspector)
            with check.noting():
                (await Cluster.of(inspector.admin)).check_session_timeout(settings)
            for topic in dict.fromkeys(source.topic for source in settings.sources):
                with check.noting():
                    await _try_topic(settings, inspector, topic, latest, check)
    return check


async def _try_topic(
    settings: Settings, inspector: Inspector, topic: str, latest: int, check: Check
) -> None:
    if topic not in inspector.topics:
        check.problems.append(f"Kafka has no topic {topic}, or this user may not see it.")
        return
    dry_run = _DryRun(settings, topic)
    held = await inspector.retained(topic)
    async for records in inspector.read({p: span[-latest:] for p, span in held.items()}):
        await dry_run.router.prepare(records)
        for record in records:
            dry_run.take(record)
    check.topics[topic] = outcome = dry_run.outcome
    if refused := sum(tally.count for tally in outcome.refused.values()):
        check.problems.append(f"{topic}: {refused:,} message(s) would be dead letters.")
    if not outcome.messages:
        check.warnings.append(f"{topic} has no messages, so its rules are untried.")
        return
    for rule, _ in dry_run.idle:
        when = f" with when = {rule.when!r}" if rule.when else ""
        on = " for tombstones" if rule.on == "tombstone" else ""
        check.warnings.append(f"{topic}: the {rule.type} rule{on}{when} gave no event.")


class _DryRun:
    def __init__(self, settings: Settings, topic: str) -> None:
        self._schemas, self._reader = schemas_of(settings), EventReader(settings.scale)
        self.router = settings.router(*KINDS.values(), schemas=self._schemas)
        rules = (rule for rule in settings.sources if rule.topic == topic)
        self.idle = [(rule, Mapping([rule], self._schemas)) for rule in rules]
        self.outcome = TopicOutcome()

    def take(self, record: Any) -> None:
        self.outcome.messages += 1
        where = {"partition": record.partition, "offset": record.offset}
        try:
            found = self.router.messages(record)
        except BadEvent as error:
            problems = [error]
        else:
            if not found:
                self.outcome.ignored.add(where | {"value": self._shown(record.value)})
            self.idle = [(rule, alone) for rule, alone in self.idle if not alone.apply(record)]
            problems = [p for kind, data in found if (p := self._read(kind, data, record))]
        if problems:
            tally = self.outcome.refused.setdefault(problems[0].kind, Tally())
            tally.add(where | {"reason": str(problems[0])})

    def _shown(self, value: bytes | None) -> str:
        if value is None:
            return "(a tombstone)"
        # With rules for tombstones alone, nothing has decoded it yet.
        with suppress(BadEvent):
            value = as_json(value, self._schemas)
        return value.decode(errors="backslashreplace")

    def _read(self, kind: Kind, data: bytes | None, record: Any) -> BadEvent | None:
        try:
            event, time = self._reader.read(kind, data, first_time(record))
        except BadEvent as error:
            return error
        event.time = from_micros(time)
        shown = event.model_dump(mode="json", exclude_unset=True)
        self.outcome.events.setdefault(kind.type, Tally()).add(shown)
        return None
