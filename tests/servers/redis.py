"""Real Redis servers for tests."""

from contextlib import suppress

import redis

from recallstream.dev.embedded import redis_server
from tests.servers.stack import eventually


def client_of(server, **options):
    return redis.Redis(port=server.port, host="127.0.0.1", protocol=2, **options)


def url_of(server):
    return f"redis://127.0.0.1:{server.port}"


def durable_redis(folder, *flags):
    """One that keeps its data across a restart, as docker-compose.yml sets it up."""
    folder.mkdir(parents=True, exist_ok=True)
    return redis_server(folder, "--appendonly", "yes", *flags)


def once_it_answers(check, what):
    def answered():
        with suppress(redis.RedisError):
            return check()

    return eventually(answered, 120, what)
