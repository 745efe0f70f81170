"""Reach Kafka."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from logging.handlers import BufferingHandler
from typing import Any

from aiokafka import TopicPartition
from aiokafka.errors import KafkaError

from recallstream.errors import Unreachable
from recallstream.kafka.aiokafka_internals import mend
from recallstream.kafka.oauth import token_provider
from recallstream.runtime.tls import tls_context
from recallstream.settings import Settings


def client_options(settings: Settings) -> dict[str, Any]:
    """What every aiokafka client is given."""
    mend()
    files = (settings.kafka_ca_file, settings.kafka_cert_file, settings.kafka_key_file)
    is_tls = settings.kafka_tls or any(files)
    protocol = "SSL" if is_tls else "PLAINTEXT"
    options: dict[str, Any] = {
        "bootstrap_servers": settings.kafka,
        "client_id": "recallstream",
        # Event Hubs wants over 20 s, and silently drops a connection that is idle for 240.
        "request_timeout_ms": 21_000,
        "connections_max_idle_ms": 180_000,
        # How soon new partitions are noticed.
        "metadata_max_age_ms": 10_000,
        "security_protocol": f"SASL_{protocol}" if settings.kafka_sasl else protocol,
    }
    if is_tls:
        options["ssl_context"] = tls_context("kafka", *files)
    if settings.kafka_sasl:
        options["sasl_mechanism"] = settings.kafka_sasl
    if settings.kafka_sasl == "OAUTHBEARER":
        options["sasl_oauth_token_provider"] = token_provider(settings)
    elif settings.kafka_password:
        options["sasl_plain_username"] = settings.kafka_username
        options["sasl_plain_password"] = settings.kafka_password.get_secret_value()
    return options


@asynccontextmanager
async def started(client: Any, settings: Settings) -> AsyncIterator[Any]:
    """Run an aiokafka client. A Kafka error that nothing inside handles becomes one clear line."""
    try:
        await _start(client, settings)
        yield client
    except KafkaError as error:
        raise Unreachable(f"Can't use Kafka at {settings.kafka}: {error}") from None
    finally:
        await _stop(client)


async def _stop(client: Any) -> None:
    """aiokafka would wait out every retry on an absent broker. Nothing confirmed is at stake."""
    stopping = asyncio.create_task(client.stop() if hasattr(client, "stop") else client.close())
    await asyncio.wait([stopping], timeout=2)
    stopping.cancel()
    await asyncio.gather(stopping, return_exceptions=True)


async def _start(client: Any, settings: Settings) -> None:
    # aiokafka raises only "unable to bootstrap". It logs why, with the error as the last argument.
    causes = BufferingHandler(100)
    logger = logging.getLogger("aiokafka")
    logger.addHandler(causes)
    try:
        await client.start()
        # Stopping a consumer whose tasks have not run yet raises CancelledError.
        await asyncio.sleep(0)
    except (KafkaError, ValueError) as error:
        logged = [
            record.args[-1]
            for record in causes.buffer
            if isinstance(record.args, tuple) and record.args
        ]
        cause = next((each for each in reversed(logged) if isinstance(each, Exception)), error)
        raise Unreachable(
            f"Can't reach Kafka at {settings.kafka}: {str(cause) or type(cause).__name__}. "
            "Check --kafka, and the TLS and SASL settings."
        ) from None
    finally:
        logger.removeHandler(causes)


def name_of(partition: TopicPartition) -> str:
    """A partition's name for people. Among the positions, it has its topic's id too."""
    return f"{partition.topic}:{partition.partition}"
