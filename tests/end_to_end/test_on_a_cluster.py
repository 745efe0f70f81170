"""A worker and every command that reads Redis, on a cluster, with the manual's access rights."""

import re
from pathlib import Path

import pytest

from recallstream.dev.embedded import redis_server
from recallstream.dev.processes import free_port
from recallstream.errors import Unreachable
from recallstream.settings import load_settings
from recallstream.store.store import open_store
from tests.servers.cluster import SLOTS, Cluster
from tests.servers.redis import client_of, once_it_answers
from tests.servers.stack import Stack, erasure, item_ids

MANUAL = (Path(__file__).parents[2] / "docs" / "operations.md").read_text("utf-8")


def log_in(cluster, prefix):
    """Create the manual's users on every node, and return each one's URL."""
    urls = {}
    for user, rights in re.findall(r"^ACL SETUSER (\w+) (.*)", MANUAL, re.MULTILINE):
        for node in cluster.nodes:
            rules = rights.replace("recallstream.", prefix).split()
            node.client.execute_command("ACL SETUSER", user, *rules)
        urls[user] = cluster.url.replace("//", f"//{user}:PASSWORD@")
    return urls


@pytest.mark.slow
def test_every_command_works_on_a_cluster(kafka_address, tmp_path):
    rows = [(user, (user + n) % 30, 1 + (user * n) % 5) for user in range(60) for n in range(12)]
    lines = (f"u{u},i{i},{value},{1_700_000_000 + n}\n" for n, (u, i, value) in enumerate(rows))
    (log := tmp_path / "log.csv").write_text("user,item,rating,time\n" + "".join(lines))
    (items := tmp_path / "items.csv").write_text("item,text\ni1,Red tent\ni2,Blue tent\n")

    with (
        Cluster(tmp_path) as cluster,
        Stack(kafka_address, cluster.url, tmp_path, partitions=2, max_wait=20) as stack,
    ):
        urls = log_in(cluster, stack.prefix)
        stack.given["redis"] = urls["recallstream"]
        worker = stack.start_worker()
        for kind, table in [("items", items), ("ratings", log), ("recommendations", log)]:
            stack.run("import", kind, table, check=True)
        stack.send(erasure(user_id="u7"))

        def held():
            recalled = stack.recall("u0", "i1", method="similarity")
            predicted = stack.predict("u0", "i20")
            [found] = predicted["predictions"]
            assert not recalled["stale"]
            assert not predicted["stale"]
            return (
                item_ids(recalled),
                found["support"],
                round(found["score"], 6),
                stack.inspect("u0"),
            )

        recalled, support, _, user = before = held()
        assert (recalled[0], support, len(user["ratings"])) == ("i2", 24, 12)
        assert not stack.inspect("u7")["ratings"]
        for command in ("check", "status"):
            stack.run(command, "--redis", urls["observer"], check=True)
        stack.run("tune", "ratings", "--output", tmp_path / "tuned.toml", check=True)
        stack.run("export", tmp_path / "export", check=True)
        stack.run("restore", tmp_path / "export", "--replace", "--shards=9", check=True)

        assert held() == before
        worker.wait_until_ready()
        assert "9 shard(s)" in stack.run("status").stdout
        assert "Traceback" not in worker.log.read_text()
        assert not any(node.client.acl_log() for node in cluster.nodes)


async def test_a_cluster_is_reached_over_tls(has_redis_with_tls, keys, tmp_path):
    port, certificate = free_port(), str(keys / "127.0.0.1.pem")
    flags = ["--cluster-enabled", "yes", "--cluster-port", str(free_port()), "--tls-cluster", "yes"]
    flags += ["--tls-port", str(port), "--tls-ca-cert-file", str(keys / "ca.pem")]
    flags += ["--tls-cert-file", certificate, "--tls-key-file", certificate]
    flags += ["--tls-auth-clients", "no", "--cluster-announce-ip", "127.0.0.1"]
    url = f"rediss://127.0.0.1:{port}"

    with redis_server(tmp_path, *flags) as server, client_of(server) as client:
        client.execute_command("CLUSTER ADDSLOTSRANGE", 0, SLOTS - 1)
        once_it_answers(lambda: client.set("up", 1), "the cluster")
        async with open_store(load_settings(redis=url, redis_ca_file=keys / "ca.pem")) as store:
            await store.open(create=True)
            await store.set_position("topic:0", 7)

            assert (len(store.shards), await store.positions()) == (2, {"topic:0": 7})
        with pytest.raises(Unreachable):
            async with open_store(load_settings(redis=url)):
                pass
