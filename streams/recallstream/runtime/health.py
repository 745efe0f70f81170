"""What keeps a worker from being ready."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiokafka.errors import KafkaError
from redis.exceptions import RedisClusterException, RedisError

from recallstream.errors import RecallstreamError, explain

log = logging.getLogger("recallstream")

REDIS_FAULTS = (RedisError, RedisClusterException)
PASSING = (KafkaError, *REDIS_FAULTS, RecallstreamError, OSError)
"""Faults that a server's return or an operator can end. Anything else stops the worker."""

STARTING = "starting"
LOST_STATE = "lost state"
_RETRY_SECONDS = 0.3


class Health:
    def __init__(self) -> None:
        self.problems: dict[str, str] = {}

    @property
    def is_ready(self) -> bool:
        return not self.problems

    def expect(self, part: str) -> None:
        self.problems[part] = STARTING

    def report(self, part: str, problem: str) -> None:
        if self.problems.get(part) != problem:
            log.error("%s: %s", part, problem)
        self.problems[part] = problem

    def clear(self, part: str) -> None:
        if self.problems.pop(part, STARTING) != STARTING:
            log.info("%s: working again", part)

    @asynccontextmanager
    async def attempt(self, part: str) -> AsyncIterator[None]:
        """One turn of a loop: a passing fault is reported, and a pause follows."""
        try:
            yield
        except PASSING as error:
            self.report(part, describe_fault(error))
            await asyncio.sleep(_RETRY_SECONDS)


def describe_fault(error: Exception) -> str:
    if isinstance(error, REDIS_FAULTS):
        return f"Redis: {explain(error)}"
    if isinstance(error, KafkaError | TimeoutError):
        return f"Kafka: {str(error) or 'no reply in time'}"
    return str(error)
