import pytest
from confluent_kafka.admin import AdminClient


@pytest.fixture
def admin(has_apache_kafka, kafka_address):
    return AdminClient({"bootstrap.servers": kafka_address, "log_level": 0})
