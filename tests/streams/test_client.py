"""The Python client, against a worker that allows two reply topics."""

import asyncio
import json

import pytest
from aiokafka.admin import AIOKafkaAdminClient, NewPartitions

from recallstream.client import NoAnswer, connect
from recallstream.errors import Unreachable
from recallstream.events import Item, PredictionRequest, Rating, Recommendation, Trigger
from recallstream.kafka.connection import started
from recallstream.kafka.topics import ensure_topics
from recallstream.settings import load_settings
from tests.servers.redis import url_of
from tests.servers.stack import Stack, eventually


@pytest.fixture(scope="module")
def deployed(kafka_address, shared_redis, tmp_path_factory):
    """Its worker only predicts, so no trigger is ever answered."""
    folder = tmp_path_factory.mktemp("client")
    with Stack(kafka_address, url_of(shared_redis), folder, partitions=1, max_wait=20) as made:
        made.given["reply_topics"] = f"{made.prefix}web,{made.prefix}mail"
        made.start_worker("--role=ingest,predict")
        yield made


def asking(item_id="x", user_id="asker", request_id="same"):
    fields = {"user_id": user_id, "item_ids": [item_id], "method": "community"}
    return PredictionRequest(request_id=request_id, **fields)


TRIGGER = Trigger(request_id="r", user_id="client-ann", item_id="client-tea")


async def test_a_request_sees_what_was_just_published_in_order(service):
    async with connect(service.settings) as client:
        await client.publish(
            Item(item_id="client-tea", text="rooibos tea"),
            Item(item_id="client-pot", text="rooibos pot"),
            Recommendation(user_id="client-ann", item_id="client-pot"),
            *(Rating(user_id="client-ann", item_id="client-pot", rating=n) for n in (5, None, 2)),
        )
        recall, prediction = (
            await client.recall(TRIGGER),
            await client.predict(asking("client-pot")),
        )

    assert [item.item_id for item in recall.items] == ["client-pot"]
    assert (prediction.predictions[0].rating, prediction.stale) == (pytest.approx(2), False)


async def test_callers_that_repeat_a_request_id_each_get_their_own_answer(deployed):
    users = [f"user-{n}" for n in range(40)]
    async with connect(deployed.settings) as one, connect(deployed.settings) as other:
        calls = ((one, other)[n % 2].predict(asking(user_id=u)) for n, u in enumerate(users))
        answers = await asyncio.gather(*calls)

    assert [answer.user_id for answer in answers] == users


async def test_each_reply_topic_holds_only_its_callers_answers(deployed):
    for name in ("web", "mail"):
        async with connect(deployed.settings, reply_to=deployed.prefix + name) as client:
            await client.predict(asking(request_id=f"for-{name}"))

    for name in ("web", "mail"):
        answers = eventually(lambda name=name: deployed.answers(name))
        assert [each for each in answers if each.startswith("for-")] == [f"for-{name}"]
        assert f"for-{name}" not in deployed.answers("predictions")


async def test_a_topic_outside_the_allow_list_gets_nothing(deployed):
    topic = deployed.prefix + "unlisted"
    settings = load_settings(**deployed.given | {"reply_topics": topic})
    async with connect(settings, reply_to=topic, patience=1) as client:
        with pytest.raises(NoAnswer, match="reply_topics"):
            await client.predict(asking(request_id="unlisted"))

    refusal = eventually(lambda: deployed.answers("predictions").get("unlisted"))
    assert refusal["status"] == "invalid"
    assert deployed.records("unlisted") == []


async def test_without_a_worker_there_is_no_answer_and_the_client_goes_on(deployed):
    async with connect(deployed.settings, patience=3) as client:
        with pytest.raises(NoAnswer, match="Is a worker running"):
            await client.recall(TRIGGER)
        assert (await client.predict(asking())).user_id == "asker"


async def test_callers_hear_at_once_when_the_listener_dies(deployed):
    async with connect(deployed.settings, patience=10_000) as client:
        waiting = asyncio.create_task(client.recall(TRIGGER))
        await client.predict(asking())
        [listener] = (t for t in asyncio.all_tasks() if t.get_coro().__name__ == "_listen")
        await listener.get_coro().cr_frame.f_locals["consumer"].stop()

        for call in (waiting, client.predict(asking())):
            with pytest.raises(NoAnswer, match="no longer reads answers: ConsumerStopped"):
                await call


async def test_closing_the_client_ends_the_calls_that_wait(deployed):
    async with connect(deployed.settings, patience=10_000) as client:
        waiting = asyncio.create_task(client.recall(TRIGGER))
        await client.predict(asking())

    with pytest.raises(NoAnswer, match="closed"):
        await waiting


async def test_answers_on_a_partition_added_later_are_read(has_apache_kafka, deployed):
    settings = load_settings(**deployed.given | {"prefix": deployed.prefix + "grown."})
    await ensure_topics(settings)
    admin = AIOKafkaAdminClient(bootstrap_servers=settings.kafka)
    async with connect(settings) as client, started(admin, settings):
        await admin.create_partitions({settings.topic("recalls"): NewPartitions(2)})
        waiting = asyncio.create_task(client.recall(TRIGGER))
        [request] = await asyncio.to_thread(eventually, lambda: deployed.records("grown.triggers"))
        # No worker has this prefix. One would take ten seconds to notice the partition.
        answer = json.dumps({"request_id": "from the new partition"})
        deployed.send_raw("grown.recalls", answer, partition=1, headers=request.headers())
        deployed.flush()
        await client.publisher.producer.client.force_metadata_update()

        assert (await waiting).request_id == "from the new partition"


async def test_kafkas_refusals_are_our_own_errors(has_apache_kafka, deployed):
    huge = Item(item_id="huge", features={f"{n:0500}": 1 for n in range(3_000)})
    async with connect(deployed.settings) as client:
        with pytest.raises(Unreachable, match="MessageSizeTooLarge"):
            await client.publish(huge)
