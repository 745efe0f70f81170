from contextlib import AsyncExitStack

import pytest

from recallstream.settings import load_settings
from recallstream.store.connection import connect
from recallstream.store.store import Store
from tests.servers.redis import url_of


@pytest.fixture
async def closing():
    async with AsyncExitStack() as stack:
        yield stack


@pytest.fixture
def make_store(own_redis, closing):
    """Opens a store on the test's own Redis, as a worker with these settings would."""

    async def make(*, create=True, **given):
        settings = load_settings(**{"redis": url_of(own_redis)} | given)
        store = Store(await closing.enter_async_context(connect(settings)), settings)
        await store.open(create=create)
        return store

    return make
