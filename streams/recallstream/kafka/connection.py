"""Reach Kafka."""

import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from aiokafka import TopicPartition
from aiokafka.errors import KafkaError

from recallstream.errors import RecallstreamError, Unreachable
from recallstream.settings import Settings

REQUEST_TIMEOUT_MS = 15_000


def client_options(settings: Settings) -> dict[str, Any]:
    """What every aiokafka client is given."""
    is_tls = settings.kafka_tls or settings.kafka_ca_file
    protocol = "SSL" if is_tls else "PLAINTEXT"
    options: dict[str, Any] = {
        "bootstrap_servers": settings.kafka,
        "client_id": "recallstream",
        "request_timeout_ms": REQUEST_TIMEOUT_MS,
        # How soon new partitions are noticed.
        "metadata_max_age_ms": 10_000,
        "security_protocol": f"SASL_{protocol}" if settings.kafka_sasl else protocol,
    }
    if is_tls:
        try:
            options["ssl_context"] = ssl.create_default_context(cafile=settings.kafka_ca_file)
        except OSError as error:
            raise RecallstreamError(f"Can't read kafka_ca_file: {error}") from None
    if settings.kafka_password:
        options["sasl_mechanism"] = settings.kafka_sasl
        options["sasl_plain_username"] = settings.kafka_username
        options["sasl_plain_password"] = settings.kafka_password.get_secret_value()
    return options


@asynccontextmanager
async def started(client: Any, settings: Settings) -> AsyncIterator[Any]:
    """Run an aiokafka client. A Kafka error that nothing inside handles becomes one clear line."""
    try:
        try:
            await client.start()
        except (KafkaError, ValueError) as error:
            raise Unreachable(
                f"Can't reach Kafka at {settings.kafka} ({type(error).__name__}). Check --kafka, "
                "and the TLS and SASL settings; --log-level debug shows the cause."
            ) from None
        yield client
    except KafkaError as error:
        raise Unreachable(f"Can't use Kafka at {settings.kafka}: {error}") from None
    finally:
        await (client.stop() if hasattr(client, "stop") else client.close())


def name_of(partition: TopicPartition) -> str:
    """A partition's name among the stored positions."""
    return f"{partition.topic}:{partition.partition}"
