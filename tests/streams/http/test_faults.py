"""A worker that can't answer says why, and doesn't hang."""

import asyncio
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from recallstream.answering.context import Context
from recallstream.answering.service import Answering, questions_of
from recallstream.dev.embedded import kafka_broker
from recallstream.http.address import listening
from recallstream.http.server import HttpServer
from recallstream.kafka.publisher import open_publisher
from recallstream.settings import load_settings
from recallstream.store.store import open_store
from tests.servers.redis import url_of
from tests.servers.stack import Stack, eventually, rating
from tests.streams.http.calls import call

ASK = {"user_id": "u", "item_id": "x"}


async def test_before_the_models_load_probes_answer_and_requests_are_told_to_wait(service):
    settings = load_settings(**service.given, http="127.0.0.1:0", role="recall")
    async with open_store(settings) as store, open_publisher(settings) as publisher:
        unstarted = Answering(Context(settings, store, publisher), questions_of(settings))
        with listening(settings) as listener:
            at = SimpleNamespace(port=listener.getsockname()[1])
            async with HttpServer(unstarted, listener):
                alive = await asyncio.to_thread(call, at, "/healthz")
                ready = await asyncio.to_thread(call, at, "/readyz")
                recall = await asyncio.to_thread(call, at, "/v1/recall", ASK)
                predict = await asyncio.to_thread(call, at, "/v1/predictions", ASK)

    assert (alive.status, ready.status, recall.status, predict.status) == (200, 503, 503, 404)
    assert "models" in ready.json["problems"]
    assert "loading" in recall.json["error"]
    assert "predict role" in predict.json["error"]


@pytest.mark.slow
def test_the_console_says_stale_while_a_shard_is_torn(stack, own_redis):
    ingesting, worker = (stack.start_worker(f"--role={role}") for role in ("ingest", "recall"))
    stack.send(rating("u", "x", 3))
    assert call(worker, "/console/user", ASK).json["stale"] is False
    ingesting.stop()

    own_redis.client.hincrby(f"{stack.prefix}:meta", "writes")

    assert call(worker, "/console/user", ASK).json["stale"] is True


@pytest.mark.slow
def test_a_server_that_hangs_or_is_gone_gives_a_503_that_names_it(own_redis, tmp_path):
    def assert_blames(server, path, body):
        reply = call(worker, path, body)
        assert (reply.status, reply.headers["Retry-After"]) == (503, "1")
        assert server in reply.json["error"]

    with ExitStack() as kafka:
        address = kafka.enter_context(kafka_broker())
        with Stack(address, url_of(own_redis), tmp_path, fetch_wait=0.01) as stack:
            worker = stack.start_worker("--role=ingest,recall")

            own_redis.send(signal.SIGSTOP)
            with ThreadPoolExecutor() as pool:
                list(
                    pool.map(
                        assert_blames, ["Redis"] * 2, ["/v1/recall", "/console/user"], [ASK] * 2
                    )
                )
            own_redis.send(signal.SIGCONT)
            eventually(lambda: call(worker, "/v1/recall", ASK).status == 200)

            kafka.close()
            assert_blames("Kafka", "/v1/events", rating("u", "x", 3))
            assert call(worker, "/v1/recall", ASK).json["stale"] is True

            own_redis.stop(signal.SIGKILL)
            assert_blames("Redis", "/v1/recall", ASK)
            assert call(worker, "/healthz").status == 200
