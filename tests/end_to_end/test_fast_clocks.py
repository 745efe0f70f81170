"""An erasure leaves nothing of a user whose events came from a clock that runs ahead."""

import asyncio
import time

import pytest

from recallstream.client import connect
from recallstream.events import Erasure
from tests.servers.stack import erasure, item, item_ids, rating, recommendation
from tests.streams.http.calls import call


def by_kafka(service, event):
    service.send(event)


def by_http(service, event):
    assert call(service.workers[0], "/v1/events", event).status == 200


def by_client(service, event):
    async def publish():
        async with connect(service.settings) as client:
            await client.publish(Erasure(**event))

    asyncio.run(publish())


@pytest.mark.parametrize("send", [by_kafka, by_http, by_client])
@pytest.mark.parametrize("dated", [{}, {"time": "2200-01-01T00:00:00Z"}], ids=["untimed", "far"])
def test_an_erasure_covers_events_that_are_dated_ahead(service, send, dated):
    user = f"fast-{send.__name__}-{len(dated)}"
    seen, ahead = f"{user}-seen", time.time() + 23 * 3_600

    def remains():
        recalled = item_ids(service.recall(user, None, item={"tags": ["fast-clock"]}))
        answer = service.predict("fast-asker", seen, method="community")
        return recalled, answer["predictions"][0]["support"]

    service.send(
        item(seen, tags=["fast-clock"]),
        recommendation(user, seen, time=ahead),
        rating(user, seen, 4, time=ahead),
        rating("fast-other", seen, 2),
    )
    assert remains() == ([seen], 2)

    send(service, erasure(user_id=user, **dated))

    assert remains() == ([], 1)
