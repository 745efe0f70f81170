"""Reach Redis, and refuse one that can't keep our promises."""

import re
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager
from typing import Any

from redis.asyncio import Redis, RedisCluster, Sentinel
from redis.asyncio.connection import SSLConnection, parse_url
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from recallstream.errors import RecallstreamError, Unreachable, explain
from recallstream.runtime.addresses import split_address
from recallstream.runtime.health import REDIS_FAULTS
from recallstream.runtime.tls import FLAG_OFF, FLAG_ON, tls_context
from recallstream.settings import Settings
from recallstream.store.redis_internals import GrowingCluster

Client = Redis | RedisCluster

_OPTIONS: dict[str, Any] = {
    "protocol": 2,
    "socket_connect_timeout": 5,
    "socket_timeout": 10,
    "socket_read_size": 1 << 20,
    # Once, for a pooled connection that has gone stale. Every command is safe to repeat.
    "retry": Retry(NoBackoff(), 1),
}

_NEEDED_TO_VERIFY = {
    "redis_version": "that it is version 7.0 or later",
    "maxmemory_policy": "that it evicts no keys. Make sure that its policy is noeviction",
    "used_memory": "that it has room",
    "run_id": "that it did not restart during a load or an export",
    "master_replid": "that it did not fail over during a load or an export",
}


def _url(settings: Settings) -> str:
    """A URL's options win over ours, but our kernels read only version 2 of Redis' protocol."""
    return re.sub(r"([?&]protocol=)3(?=&|$)", r"\g<1>2", settings.redis.get_secret_value())


def _parse(settings: Settings) -> dict[str, Any]:
    try:
        url = _url(settings)
        parts: dict[str, Any] = dict(parse_url(url))
        # An unescaped / ? or # ends the host early, and part of the password would pass for it.
        if "@" in url and "@" not in url.split("/")[2].split("?")[0].split("#")[0]:
            raise ValueError
    except ValueError:
        raise RecallstreamError(
            "The Redis URL (--redis) is not redis[s]://[USER:PASSWORD@]HOST:PORT[/DB]. "
            "Percent-encode any of / ? # @ in a password."
        ) from None
    return parts


def address(settings: Settings) -> str:
    """Where Redis is, without the credentials."""
    parts = _parse(settings)
    if settings.redis_sentinels:
        return f"{parts.get('host')} (Sentinels {','.join(settings.redis_sentinels)})"
    return str(parts.get("path") or f"{parts.get('host', 'localhost')}:{parts.get('port', 6379)}")


def _options(settings: Settings) -> dict[str, Any]:
    parts = _parse(settings)
    is_tls = parts.get("connection_class") is SSLConnection
    # The URL's options would win over ours.
    if parts.get("ssl_cert_reqs", "required") != "required" or not parts.get(
        "ssl_check_hostname", True
    ):
        raise RecallstreamError(
            "Redis' certificate and host name are always verified. Take ssl_cert_reqs and "
            "ssl_check_hostname out of its URL, and give a private CA as redis_ca_file."
        )
    files = (settings.redis_ca_file, settings.redis_cert_file, settings.redis_key_file)
    if any(files) and not is_tls:
        name = "redis_ca_file" if settings.redis_ca_file else "redis_cert_file"
        raise RecallstreamError(f"{name} is set, so the Redis URL must start with rediss://")
    options = dict(_OPTIONS)
    if is_tls:
        tls_context("redis", *files)  # For its errors. redis-py makes its own.
        options |= dict(zip(("ssl_ca_certs", "ssl_certfile", "ssl_keyfile"), files, strict=True))
        options |= {
            "ssl_check_hostname": True,
            "ssl_exclude_verify_flags": [FLAG_OFF],
            "ssl_include_verify_flags": [FLAG_ON],
        }
    return options


def _clients(settings: Settings) -> list[Client]:
    """The client to use, and then any others that have to be closed with it."""
    parts, options = _parse(settings), _options(settings)
    if not settings.redis_sentinels:
        return [Redis.from_url(_url(settings), **options)]
    if parts.pop("connection_class", None) is SSLConnection:
        options["ssl"] = True
    password = settings.redis_sentinel_password
    sentinel: Any = Sentinel(
        [_host_and_port(text) for text in settings.redis_sentinels],
        sentinel_kwargs=options | {"password": password and password.get_secret_value()},
    )
    login = {name: value for name, value in parts.items() if name not in ("host", "port")}
    # Not the parsed host, which is in lower case: a master's name is case-sensitive.
    name, _ = split_address(_url(settings).split("/")[2].rpartition("@")[2])
    return [sentinel.master_for(name, **(options | login)), *sentinel.sentinels]


def _host_and_port(text: str) -> tuple[str, int]:
    host, port = split_address(text)
    if port is None:
        raise RecallstreamError(f"Sentinel {text!r} is not HOST:PORT")
    return host, port


def _cluster_client(settings: Settings) -> RedisCluster:
    # The URL's node stays one to ask, for when all the others have moved, as pods do.
    options = _options(settings) | {"dynamic_startup_nodes": False, "max_connections": 10_000}
    return GrowingCluster.from_url(_url(settings), **options)


@asynccontextmanager
async def connect(settings: Settings) -> AsyncIterator[Client]:
    """A checked client. A Redis error that nothing inside handles becomes one clear line."""
    clients = _clients(settings)
    try:
        if (await clients[0].info()).get("cluster_enabled"):
            clients.insert(0, _cluster_client(settings))
            await clients[0].initialize()
        await check_primaries(clients[0])
        yield clients[0]
    except REDIS_FAULTS as error:
        raise Unreachable(f"Can't use Redis at {address(settings)}: {explain(error)}") from None
    finally:
        for client in clients:
            await client.aclose()


async def check_primaries(redis: Client) -> list[dict[str, Any]]:
    """Each primary's INFO, unless it shows one that we refuse. A single Redis is one primary."""
    if isinstance(redis, RedisCluster):
        return [_checked(await redis.info(target_nodes=node)) for node in redis.get_primaries()]
    return [_checked(await redis.info())]


def fullest(primaries: Iterable[dict[str, Any]]) -> dict[str, Any]:
    """The INFO of the one that is nearest to its `maxmemory`, which stops ingest for all."""
    return max(
        primaries, key=lambda info: info.get("used_memory", 0) / (info.get("maxmemory") or 2**60)
    )


def _checked(info: dict[str, Any]) -> dict[str, Any]:
    if int(str(info.get("redis_version", 7)).split(".")[0]) < 7:
        raise RecallstreamError(f"Redis {info['redis_version']} is too old. Use 7.0 or later.")
    # The volatile policies only evict keys that expire, and none of ours does.
    if (policy := info.get("maxmemory_policy", "")).startswith("allkeys"):
        raise RecallstreamError(
            f"Redis has maxmemory-policy {policy}, so it may evict stored events unnoticed. "
            "Set maxmemory-policy noeviction."
        )
    return info


def unverified(info: Mapping[str, Any]) -> list[str]:
    """What can't be known of a hosted Redis that leaves fields out of its INFO."""
    return [
        f"Redis' INFO lacks {name}, so recallstream can't verify {what}."
        for name, what in _NEEDED_TO_VERIFY.items()
        if name not in info
    ]
