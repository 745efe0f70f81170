"""Create the topics that are missing, and find those that could lose events."""

import asyncio
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any, Self

from aiokafka import errors
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from recallstream.errors import RecallstreamError
from recallstream.events.kinds import DEAD_LETTERS, KINDS, REQUESTS
from recallstream.kafka.connection import client_options, started
from recallstream.settings import Settings

REPLICAS = 3
# Every partition of a write topic is looked at for each batch of requests, so quiet ones get one.
_QUIET = ("erasures", "feedback", "exposures", "weights", DEAD_LETTERS)
_DEAD_LETTER_BYTES = 8_000_000
"""A letter is the largest message that Kafka took, plus our headers. Hosts allow up to 8 MiB."""
_REFUSED_CONFIG = (errors.InvalidConfigurationError.errno, errors.PolicyViolationError.errno)


def own_topics(settings: Settings) -> list[str]:
    names = [kind.topic for kind in KINDS.values()] + [kind.answer_topic for kind in REQUESTS]
    return [settings.topic(name) for name in (*names, DEAD_LETTERS)] + settings.reply_topics


@dataclass(frozen=True)
class Cluster:
    """What the brokers tell of themselves."""

    is_real: bool
    """The embedded broker has no controller and no settings. It makes any topic that is named."""
    brokers: int
    """Those that are up, and any other that holds a replica."""
    replicas: Mapping[str, int]
    """Each topic that exists, and the fewest replicas that a partition of it has."""
    defaults: Mapping[str, str]
    """A broker's settings. Empty if this user may not read them."""

    @classmethod
    async def of(cls, admin: Any) -> Self:
        cluster = await admin.describe_cluster()
        up = {broker["node_id"] for broker in cluster["brokers"]}
        placed = {
            topic["topic"]: [partition["replicas"] for partition in topic["partitions"]]
            for topic in await admin.describe_topics()
        }
        brokers = up.union(*(nodes for partitions in placed.values() for nodes in partitions))
        replicas = {name: min(map(len, each), default=0) for name, each in placed.items()}
        is_real, node = cluster["controller_id"] in up, str(cluster["controller_id"])
        found = await _configs(admin, ConfigResourceType.BROKER, [node]) if is_real else {}
        return cls(is_real, len(brokers), replicas, (found or {}).get(node, {}))

    def default(self, name: str, otherwise: int = 1) -> int:
        return int(self.defaults.get(name) or otherwise)

    @property
    def fewest_replicas(self) -> int:
        return max(min(self.brokers, REPLICAS), self.default("default.replication.factor"))

    def in_sync(self, replicas: int) -> int:
        """Two, unless that would stop all writes whenever one broker is down."""
        return max(2 if replicas >= REPLICAS else 1, self.default("min.insync.replicas"))

    def check_session_timeout(self, settings: Settings) -> None:
        low = self.default("group.min.session.timeout.ms", 0) / 1000
        high = self.default("group.max.session.timeout.ms", 2**31) / 1000
        if not low <= settings.session_timeout <= high:
            raise RecallstreamError(
                f"session_timeout is {settings.session_timeout:g} s, which Kafka refuses. "
                f"Set --session-timeout between {low:g} and {high:g}."
            )


async def _configs(
    admin: Any, kind: ConfigResourceType, names: Iterable[str]
) -> dict[str, dict[str, str]] | None:
    """The settings of those brokers or topics that show them to this user.

    None from a host that has no such settings, as Event Hubs, which replicates in its own way.
    """
    try:
        replies = await admin.describe_configs([ConfigResource(kind, name) for name in names])
    except errors.IncompatibleBrokerVersion:
        return None
    return {
        name: {key: value for key, value, *_ in entries}
        for reply in replies
        for code, _, _, name, entries in reply.resources
        if not code
    }


async def weaknesses(admin: Any, settings: Settings) -> dict[str, list[str]]:
    """Each way in which a topic of ours is weaker than a worker would make it, and those topics."""
    cluster, found = await Cluster.of(admin), dict[str, list[str]]()
    names = [name for name in own_topics(settings) if name in cluster.replicas]
    configs = await _configs(admin, ConfigResourceType.TOPIC, names) if cluster.is_real else None
    if configs is not None:
        for name in names:
            for weakness in _weaknesses(cluster, cluster.replicas[name], configs.get(name)):
                found.setdefault(weakness, []).append(name)
    return found


def _weaknesses(cluster: Cluster, replicas: int, configs: dict[str, str] | None) -> Iterator[str]:
    if replicas < cluster.fewest_replicas:
        yield f"have {replicas} replica(s). Reassign them to {cluster.fewest_replicas}"
    if configs is None:
        yield "hide their settings from this user, so they are unchecked. Allow DescribeConfigs"
        return
    wanted = cluster.in_sync(replicas)
    if int(in_sync := configs.get("min.insync.replicas") or wanted) < wanted:
        yield f"have min.insync.replicas={in_sync}, so a failure can lose events. Set {wanted}"
    if "compact" in (configs.get("cleanup.policy") or ""):
        yield "are compacted, which drops all but a user's last event. Set cleanup.policy=delete"


async def _create(admin: Any, settings: Settings, cluster: Cluster, names: set[str]) -> str | None:
    """Make each topic as strong as the cluster allows. Returns a broker's reason for refusing."""
    # A broker that is down is not listed, but may still be given replicas.
    first = max(REPLICAS, cluster.fewest_replicas)
    plans = dict.fromkeys(names, (first, 0))
    """Replicas, and how many choices of the topic's settings have been refused."""
    cause = None
    while plans:
        topics = {name: _new_topic(settings, cluster, name, *plan) for name, plan in plans.items()}
        tried, plans = plans, {}
        for name, code, *reason in (await admin.create_topics([*topics.values()])).topic_errors:
            replicas, refused = tried[name]
            if code in _REFUSED_CONFIG and topics[name].topic_configs:
                plans[name] = replicas, refused + 1
            elif code in (0, errors.TopicAlreadyExistsError.errno):
                continue
            elif replicas > cluster.fewest_replicas:
                plans[name] = replicas - 1, 0
            else:
                cause = ": ".join([errors.for_code(code).__name__, *filter(None, reason)])
    return cause


def _new_topic(
    settings: Settings, cluster: Cluster, name: str, replicas: int, refused: int
) -> NewTopic:
    """Hosts forbid or cap some settings, so each choice of them is tried, the largest first."""
    configs = [("cleanup.policy", "delete")]
    if cluster.in_sync(replicas) > cluster.default("min.insync.replicas"):
        configs.append(("min.insync.replicas", str(cluster.in_sync(replicas))))
    is_dead_letters = name == settings.topic(DEAD_LETTERS)
    if is_dead_letters and cluster.default("message.max.bytes") < _DEAD_LETTER_BYTES:
        configs.append(("max.message.bytes", str(_DEAD_LETTER_BYTES)))
    partitions = 1 if name in map(settings.topic, _QUIET) else settings.partitions
    choices = [c for size in range(len(configs), -1, -1) for c in combinations(configs, size)]
    return NewTopic(name, partitions, replicas, topic_configs=dict(choices[refused]))


async def ensure_topics(settings: Settings, names: Iterable[str] | None = None) -> Cluster:
    """Create what is missing of our topics. The team's own, in `sources`, must exist."""
    ours = own_topics(settings)
    wanted = set(names or [*ours, *(source.topic for source in settings.sources)])
    async with started(AIOKafkaAdminClient(**client_options(settings)), settings) as admin:
        cluster = await Cluster.of(admin)
        missing, cause = wanted - cluster.replicas.keys(), None
        if cluster.is_real and (theirs := missing.difference(ours)):
            # Not asked for by name, since many brokers would then create the mistyped topic.
            raise _lacking(settings, theirs, "they are not recallstream's own")
        if cluster.is_real and (cause := await _create(admin, settings, cluster, missing)):
            # Nor are these, which such a broker would create with its own defaults.
            missing -= set(await admin.list_topics())
            if missing:
                raise _lacking(settings, missing, cause)
        for _ in range(50):
            if not missing:
                return cluster
            described = await admin.describe_topics(sorted(missing))
            missing = {topic["topic"] for topic in described if topic["error_code"]}
            await asyncio.sleep(0.1 if missing else 0)
    raise _lacking(settings, missing, "no such topic")


def _lacking(settings: Settings, missing: set[str], cause: str) -> RecallstreamError:
    return RecallstreamError(
        f"Kafka at {settings.kafka} lacks topics that could not be created ({cause}): "
        f"{', '.join(sorted(missing))}. Check the names, or create them."
    )
