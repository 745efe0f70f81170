import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from recallstream.dev.embedded import kafka_broker, redis_server
from tests.servers import kafka as apache
from tests.servers.certificates import write_keys
from tests.servers.cluster import Cluster
from tests.servers.redis import client_of, url_of
from tests.servers.stack import Stack

settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets that docs/contributing.md describes."""
    if "RECALLSTREAM_DATA" not in os.environ:
        pytest.skip("RECALLSTREAM_DATA does not name a folder of public data sets")
    return Path(os.environ["RECALLSTREAM_DATA"])


@pytest.fixture(scope="session")
def has_apache_kafka():
    """Skips a test that the embedded broker can't serve. CI must have the real one."""
    if not apache.is_available():
        assert not os.environ.get("CI"), "CI needs Java and Maven, for Apache Kafka"
        pytest.skip("Apache Kafka needs java and mvn on PATH")


@pytest.fixture(scope="session")
def has_redis_with_tls():
    if not shutil.which("redis-server"):
        pytest.skip("TLS needs a redis-server on PATH")


@pytest.fixture(scope="session")
def keys(tmp_path_factory):
    return write_keys(tmp_path_factory.mktemp("keys"))


@pytest.fixture(scope="session")
def kafka_address(tmp_path_factory):
    """Apache Kafka where Java and Maven are present, and else the embedded broker."""
    if apache.is_available() or os.environ.get("CI"):
        with apache.Kafka(tmp_path_factory.mktemp("kafka")) as server:
            yield server.address
    else:
        with kafka_broker() as address:
            yield address


@pytest.fixture(scope="session")
def shared_redis(tmp_path_factory):
    """Shared by many tests, each under its own prefix. Never flush or stop it."""
    with redis_server(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture(scope="session")
def shared_cluster(tmp_path_factory):
    """Three primaries, shared like `shared_redis`. A test may move slots."""
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture
def own_redis(tmp_path):
    """One test's own, to flush, stop or reconfigure through `.client`."""
    with redis_server(tmp_path) as server, client_of(server) as server.client:
        yield server


@pytest.fixture
def stack(kafka_address, own_redis, tmp_path):
    """A deployment with no worker yet."""
    with Stack(kafka_address, url_of(own_redis), tmp_path, partitions=2, max_wait=20) as made:
        yield made


@pytest.fixture(scope="session")
def service(kafka_address, shared_redis, tmp_path_factory):
    """Two running workers with default settings, but for patience. Use ids of your own."""
    folder = tmp_path_factory.mktemp("service")
    with Stack(kafka_address, url_of(shared_redis), folder, max_wait=20) as made:
        for worker in [made.start_worker(wait=False) for _ in range(2)]:
            worker.wait_until_ready()
        yield made
