"""A real Redis Cluster on loopback, whose slots can be moved and whose primaries can be killed."""

import shutil
import signal
from contextlib import ExitStack, contextmanager

import redis

from recallstream.dev.processes import free_port
from tests.servers.redis import client_of, durable_redis, once_it_answers, url_of

SLOTS = 16_384
_QUICK_MS, _PATIENT_MS = 2_000, 120_000


class Cluster(ExitStack):
    """Primaries with equal runs of slots, as `redis-cli --cluster create` gives them."""

    def __init__(self, folder, primaries=3, *, replicas=False, flags=()):
        super().__init__()
        self._folder, self._flags = folder, flags
        self.nodes = []
        self.primaries = [self._start_node() for _ in range(primaries)]
        self.replica_of = {node: self._start_node() for node in self.primaries if replicas}
        self.url = url_of(self.primaries[0])
        for n, node in enumerate(self.primaries):
            first, after = (round(each * SLOTS / primaries) for each in (n, n + 1))
            node.client.execute_command("CLUSTER SET-CONFIG-EPOCH", n + 1)
            node.client.execute_command("CLUSTER ADDSLOTSRANGE", first, after - 1)
        self._introduce()
        for primary, replica in self.replica_of.items():
            replica.client.execute_command("CLUSTER REPLICATE", primary.id)
        self.until_settled()
        self._set_timeout(_PATIENT_MS)
        self.client = self.enter_context(redis.RedisCluster.from_url(self.url, protocol=2))

    def _start_node(self):
        folder, bus = self._folder / f"node-{len(self.nodes)}", free_port()
        node = durable_redis(
            folder,
            *("--cluster-enabled", "yes", "--cluster-port", str(bus)),
            *("--cluster-node-timeout", str(_QUICK_MS), "--cluster-replica-validity-factor", "0"),
            *("--cluster-allow-replica-migration", "no", "--repl-diskless-sync-delay", "0"),
            *("--appendfsync", "no", *self._flags),
        )
        self.nodes.append(self.enter_context(node))
        node.folder, node.bus = folder, bus
        node.client = self.enter_context(client_of(node, retry=None))
        node.id = once_it_answers(lambda: node.client.execute_command("CLUSTER MYID"), "a node")
        return node

    def add_primary(self):
        """It has no slot yet, as after `redis-cli --cluster add-node`."""
        self.primaries.append(node := self._start_node())
        self._introduce()
        self._set_timeout(_PATIENT_MS)
        self.until_settled()
        return node

    def _introduce(self):
        for n, node in enumerate(self.nodes):
            for other in self.nodes[:n]:
                node.client.execute_command("CLUSTER MEET", "127.0.0.1", other.port, other.bus)
        once_it_answers(lambda: self._all_see(lambda view: len(view) == len(self.nodes)), "gossip")

    def _set_timeout(self, milliseconds):
        """Patient but in `fail_over`, so that a busy machine causes no election."""
        for node in self.nodes:
            node.client.config_set("cluster-node-timeout", milliseconds)

    def _all_see(self, holds):
        views = (node.client.execute_command("CLUSTER NODES") for node in self.nodes)
        return all(holds(view) and "handshake" not in str(view) for view in views)

    def until_settled(self):
        """Every node is up, knows its role and everyone else's, and each replica is linked."""

        def is_settled():
            roles = {node.id.decode(): "slave" for node in self.replica_of.values()}
            return (
                self._all_see(
                    lambda view: all(
                        seen["flags"].removeprefix("myself,")
                        == roles.get(seen["node_id"], "master")
                        for seen in view.values()
                    )
                )
                and all(
                    node.client.execute_command("CLUSTER INFO")["cluster_state"] == "ok"
                    for node in self.nodes
                )
                and all(
                    replica.client.info("replication")["master_link_status"] == "up"
                    for replica in self.replica_of.values()
                )
            )

        once_it_answers(is_settled, "the cluster to settle")

    def owner(self, key):
        slot = redis.crc.key_slot(key)
        ranges = self.primaries[0].client.execute_command("CLUSTER SLOTS")
        [port] = [owner[1] for first, last, owner, *_ in ranges if first <= slot <= last]
        return next(node for node in self.primaries if node.port == port)

    @contextmanager
    def migrating(self, key, target):
        """Move the key's slot, in redis-cli's steps. The block is given `move(count of keys)`."""
        slot, source = redis.crc.key_slot(key), self.owner(key)
        target.client.execute_command("CLUSTER SETSLOT", slot, "IMPORTING", source.id)
        source.client.execute_command("CLUSTER SETSLOT", slot, "MIGRATING", target.id)

        def move(count):
            if keys := source.client.execute_command("CLUSTER", "GETKEYSINSLOT", slot, count):
                source.client.migrate("127.0.0.1", target.port, keys, 0, 60_000)
            return len(keys)

        yield move
        while move(500):
            pass
        for node in dict.fromkeys([target, source, *self.primaries]):
            node.client.execute_command("CLUSTER SETSLOT", slot, "NODE", target.id)

    def until_replicated(self):
        for primary, replica in self.replica_of.items():
            written = primary.client.info("replication")["master_repl_offset"]
            once_it_answers(lambda r=replica, n=written: r.client.role()[4] >= n, "a replica")

    def restart(self, node, number):
        node.stop(number)
        node.start()
        self.until_settled()

    def fail_over(self, primary, while_lagging=None):
        """Kill it, wait for the cluster to elect its replica, and bring it back as a replica."""
        self.until_settled()
        replica = self.replica_of.pop(primary)
        if while_lagging:
            replica.client.config_set("masterauth", "wrong")
            replica.client.client_kill_filter(_type="master")
            while_lagging()
        self._set_timeout(_QUICK_MS)
        primary.stop(signal.SIGKILL)
        once_it_answers(lambda: replica.client.role()[0] == b"master", "the election")
        replica.client.config_set("masterauth", "")
        self.primaries[self.primaries.index(primary)], self.replica_of[replica] = replica, primary
        shutil.rmtree(primary.folder / "appendonlydir")
        primary.start()
        self.until_settled()
        self._set_timeout(_PATIENT_MS)
