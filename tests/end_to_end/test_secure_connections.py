"""TLS, passwords and OAuth against the real servers, with a broker as strict as a hosted one."""

import asyncio
import time

import pytest
from confluent_kafka.admin import AdminClient, ConfigResource

from recallstream.client import connect
from recallstream.dev.embedded import redis_server
from recallstream.dev.processes import free_port
from recallstream.errors import RecallstreamError, Unreachable
from recallstream.events import PredictionRequest, Rating
from recallstream.kafka.connection import started
from recallstream.kafka.reader import BatchReader, Subscription
from recallstream.kafka.topics import ensure_topics
from recallstream.runtime.health import Health
from recallstream.settings import load_settings
from recallstream.store.store import open_store
from tests.servers import kafka as apache
from tests.servers.oauth import Provider
from tests.servers.stack import Stack, eventually, rating

pytestmark = pytest.mark.slow

KAFKA_SECRET, REDIS_SECRET, WRONG = "kafka-Secret-1", "redis-Secret-2", "wrong-Secret-3"
SCRAM = ("SCRAM-SHA-256", "SCRAM-SHA-512")


@pytest.fixture(scope="module")
def kafka(has_apache_kafka, keys, tmp_path_factory):
    login = "org.apache.kafka.common.security.{} required {};"
    properties = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": keys / "127.0.0.1.pem",
        "listener.name.misnamed.ssl.keystore.location": keys / "elsewhere.test.pem",
        "listener.name.mutual.ssl.client.auth": "required",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": keys / "ca.pem",
        "group.min.session.timeout.ms": 6000,
        "create.topic.policy.class.name": "HostPolicy",
        # With any value, the broker hangs up on a connection whose token has expired.
        "listener.name.oauth.oauthbearer.connections.max.reauth.ms": 3_600_000,
        "listener.name.oauth.sasl.enabled.mechanisms": "OAUTHBEARER",
        "listener.name.oauth.oauthbearer.sasl.jaas.config": login.format(
            "oauthbearer.OAuthBearerLoginModule",
            'unsecuredLoginStringClaim_sub="broker" unsecuredValidatorRequiredScope="kafka"',
        ),
        "sasl.enabled.mechanisms": ",".join(("PLAIN", *SCRAM)),
        "listener.name.login.plain.sasl.jaas.config": login.format(
            "plain.PlainLoginModule", f'user_app="{KAFKA_SECRET}"'
        ),
    } | {
        f"listener.name.login.{name.lower()}.sasl.jaas.config": login.format(
            "scram.ScramLoginModule", ""
        )
        for name in SCRAM
    }
    users = [f"--add-scram={name}=[name=app,password={KAFKA_SECRET}]" for name in SCRAM]
    listeners = {"LOGIN": "SASL_SSL", "TLS": "SSL", "MISNAMED": "SSL"}
    listeners |= {"MUTUAL": "SSL", "OAUTH": "SASL_SSL"}
    apache.compile_policy(folder := tmp_path_factory.mktemp("secure"))
    with apache.Kafka(folder, listeners, properties, users) as server:
        yield server


def secure_redis(folder, certificate):
    port = free_port()
    tls = ["--tls-port", str(port), "--tls-auth-clients", "no"]
    tls += ["--tls-cert-file", str(certificate), "--tls-key-file", str(certificate)]
    rights = ["~t*", "+@all", "-@dangerous", "+info"]
    users = ["--user", "default", "off", "--user", "app", "on", f">{REDIS_SECRET}", *rights]
    server = redis_server(folder, *tls, *users)
    server.url = f"rediss://app:{REDIS_SECRET}@127.0.0.1:{port}"
    return server


@pytest.fixture
def redis(has_redis_with_tls, keys, tmp_path):
    with secure_redis(tmp_path, keys / "127.0.0.1.pem") as server:
        yield server


def kafka_login(kafka, keys, mechanism="SCRAM-SHA-512"):
    return {
        "kafka": f"127.0.0.1:{kafka.ports['LOGIN']}",
        "kafka_ca_file": keys / "ca.pem",
        "kafka_sasl": mechanism,
        "kafka_username": "app",
        "kafka_password": KAFKA_SECRET,
    }


def test_the_service_works_securely_and_shows_no_secret(kafka, redis, keys, tmp_path):
    async def rate_and_ask(settings):
        async with connect(settings) as client:
            await client.publish(Rating(user_id="a", item_id="b", rating=4))
            return await client.predict(
                PredictionRequest(request_id=1, user_id="c", item_ids=["b"])
            )

    with Stack(kafka.address, redis.url, tmp_path, redis_ca_file=keys / "ca.pem") as stack:
        stack.given |= kafka_login(kafka, keys) | {"log_level": "debug", "max_wait": 20}
        worker = stack.start_worker()
        answer = asyncio.run(rate_and_ask(stack.settings))
        # A worker tells Redis of its health only once a second.
        status = eventually(lambda: (done := stack.run("status")).returncode == 0 and done)
        refusals = [
            stack.run("worker", "--kafka-password", WRONG),
            stack.run("worker", "--redis", redis.url.replace(REDIS_SECRET, WRONG)),
            stack.run("status", "--redis", redis.url.replace(REDIS_SECRET, f"1/{WRONG}")),
        ]
        shown = [worker.log.read_text(), worker.get("/metrics")[1], repr(stack.settings)]

    assert answer.predictions[0].rounded == 4
    assert [done.returncode for done in refusals] == [1, 1, 1]
    shown += [done.stdout + done.stderr for done in (status, *refusals)]
    assert "Secret" not in "".join(shown).replace("SecretStr", "")
    assert "Traceback" not in "".join(shown)


@pytest.mark.parametrize("mechanism", ["PLAIN", *SCRAM])
async def test_each_sasl_mechanism_checks_the_password(kafka, keys, mechanism):
    login = kafka_login(kafka, keys, mechanism)
    await ensure_topics(load_settings(**login))

    with pytest.raises(Unreachable, match=r"Kafka .*(?i:authentication)"):
        await ensure_topics(load_settings(**login | {"kafka_password": WRONG}))


async def test_kafkas_certificate_and_name_are_verified(kafka, keys):
    def reach(listener, **trust):
        return ensure_topics(load_settings(kafka=f"127.0.0.1:{kafka.ports[listener]}", **trust))

    await reach("TLS", kafka_ca_file=keys / "ca.pem")
    for listener, trust in (
        ("TLS", {"kafka_ca_file": keys / "other-ca.pem"}),
        ("TLS", {"kafka_tls": True}),
        ("MISNAMED", {"kafka_ca_file": keys / "ca.pem"}),
    ):
        with pytest.raises(Unreachable, match="certificate"):
            await reach(listener, **trust)


@pytest.mark.parametrize(
    ("name", "authority"),
    [("127.0.0.1", "other-ca.pem"), ("127.0.0.1", None), ("elsewhere.test", "ca.pem")],
)
async def test_redis_certificate_and_name_are_verified(
    has_redis_with_tls, keys, tmp_path, name, authority
):
    with secure_redis(tmp_path, keys / f"{name}.pem") as server:
        settings = load_settings(redis=server.url, redis_ca_file=authority and keys / authority)
        with pytest.raises(Unreachable, match="certificate"):
            async with open_store(settings):
                pass


@pytest.mark.parametrize(
    "option", ["ssl_cert_reqs=none", "ssl_cert_reqs=optional", "ssl_check_hostname=false"]
)
async def test_a_redis_url_cannot_turn_verification_off(has_redis_with_tls, keys, tmp_path, option):
    with secure_redis(tmp_path, keys / "127.0.0.1.pem") as server:
        trust = {"redis_ca_file": keys / "ca.pem"}
        with pytest.raises(RecallstreamError, match="always verified"):
            async with open_store(load_settings(redis=f"{server.url}?{option}", **trust)):
                pass
        url = f"{server.url}?ssl_cert_reqs=required&ssl_check_hostname=true"
        async with open_store(load_settings(redis=url, prefix="t.", **trust)) as store:
            assert await store.redis.ping()


async def test_kafka_is_shown_a_client_certificate(kafka, keys):
    given = {"kafka": f"127.0.0.1:{kafka.ports['MUTUAL']}", "kafka_ca_file": keys / "ca.pem"}

    await ensure_topics(load_settings(**given, kafka_cert_file=keys / "client.pem"))
    apart = {"kafka_cert_file": keys / "client.crt", "kafka_key_file": keys / "client.key"}
    await ensure_topics(load_settings(**given, **apart))
    with pytest.raises(Unreachable, match="TLS"):
        await ensure_topics(load_settings(**given))


@pytest.fixture
def provider(keys):
    with Provider(KAFKA_SECRET, 3, keys / "127.0.0.1.pem") as server:
        yield server


def oauth(kafka, keys, **given):
    address = f"127.0.0.1:{kafka.ports['OAUTH']}"
    return {"kafka": address, "kafka_ca_file": keys / "ca.pem", "kafka_sasl": "OAUTHBEARER"} | given


def credentials(provider):
    login = {"kafka_username": "app", "kafka_password": KAFKA_SECRET}
    return login | {"kafka_oauth_url": provider.url, "kafka_oauth_scope": "kafka"}


def test_a_worker_outlasts_its_tokens_and_their_provider(kafka, keys, provider, redis, tmp_path):
    def rate_and_ask():
        counts.append(len(counts) + 1)
        stack.send(rating(f"user-{counts[-1]}", "tea", 4))
        answer = stack.predict("nobody", "tea", method="community")
        assert (answer["predictions"][0]["support"], answer["stale"]) == (counts[-1], False)

    with Stack(kafka.address, redis.url, tmp_path, redis_ca_file=keys / "ca.pem") as stack:
        stack.given |= oauth(kafka, keys, **credentials(provider), log_level="debug", max_wait=20)
        stack.given |= {"kafka_oauth_extensions": "logicalCluster=c1", "role": "ingest,predict"}
        worker, counts = stack.start_worker(), []
        until = time.monotonic() + 7
        while time.monotonic() < until:
            rate_and_ask()
        complaints = [line for line in worker.log.read_text().splitlines() if "ERROR" in line]

        provider.is_down = True
        eventually(lambda: "kafka_oauth_url answered HTTP 503" in worker.log.read_text())
        provider.is_down = False
        rate_and_ask()
        status = stack.run("status")

    assert not [line for line in complaints if '"logger": "recallstream"' in line]
    assert status.stdout.startswith("Kafka         127.0.0.1")
    shown = worker.log.read_text() + status.stdout + status.stderr
    assert not [secret for secret in (KAFKA_SECRET, *provider.issued) if secret in shown]
    assert "Traceback" not in shown


async def test_a_function_may_give_the_token(kafka, keys):
    given = oauth(kafka, keys, kafka_token_function="tests.servers.oauth:as_msk_signs")

    assert (await ensure_topics(load_settings(**given))).brokers == 1


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"kafka_password": WRONG}, "kafka_oauth_url answered HTTP 401"),
        ({"kafka_oauth_scope": "mail"}, "refused the OAuth token"),
        ({"kafka_token_function": "tests.servers.oauth:expired"}, "refused the OAuth token"),
        ({"kafka_token_function": "tests.servers.oauth:broken"}, "raised PermissionError"),
        ({"kafka_token_function": "tests.servers.oauth:absent"}, "Can't import"),
        ({"kafka_token_function": "time:time"}, "must return the token"),
    ],
)
async def test_a_token_that_fails_is_explained(kafka, keys, provider, given, words):
    login = {} if "kafka_token_function" in given else credentials(provider)

    with pytest.raises(RecallstreamError, match=words) as refusal:
        await ensure_topics(load_settings(**oauth(kafka, keys, **login | given)))
    assert "Secret" not in str(refusal.value)


@pytest.mark.parametrize(
    ("prefix", "is_large"), [("capped.", True), ("narrow.", False), ("fixed.", True)]
)
async def test_topics_keep_every_setting_that_the_broker_allows(kafka, prefix, is_large):
    await ensure_topics(settings := load_settings(kafka=kafka.address, prefix=prefix))

    name = prefix + "dead-letters"
    assert name in (await ensure_topics(settings)).replicas
    admin = AdminClient({"bootstrap.servers": kafka.address})
    [asked] = admin.describe_configs([ConfigResource("topic", name)]).values()
    assert (asked.result(30)["max.message.bytes"].value == "8000000") == is_large


async def test_a_brokers_reason_for_refusing_a_topic_is_told(kafka):
    with pytest.raises(RecallstreamError, match="this plan allows no more partitions"):
        await ensure_topics(load_settings(kafka=kafka.address, prefix="full."))


async def test_too_short_a_session_gets_one_line_with_the_remedy(kafka, redis, keys, tmp_path):
    given = {"redis_ca_file": keys / "ca.pem", "session_timeout": 2}
    with Stack(kafka.address, redis.url, tmp_path, **given) as stack:
        worker, check = stack.run("worker", "--http=off"), stack.run("check")

    [line] = worker.stderr.splitlines()
    assert (worker.returncode, check.returncode) == (1, 1)
    assert "Set --session-timeout between 6 and 1800" in line
    assert "Set --session-timeout between 6 and 1800" in check.stdout

    # A worker that may not read the broker's settings finds out when it joins a group.
    subscription = Subscription("test", [stack.prefix + "items"], 1)
    reader = BatchReader(stack.settings, subscription, None, health := Health())
    async with started(reader.consumer, stack.settings):
        reading = asyncio.ensure_future(anext(reader.batches()))
        await asyncio.to_thread(eventually, lambda: "--session-timeout" in health.problems["test"])
        reading.cancel()
