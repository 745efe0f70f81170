"""The Kafka of a fault run: one broker or several, each behind a relay that can be cut."""

import socket
import threading
from contextlib import ExitStack, suppress
from signal import SIGKILL

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from recallstream.dev.processes import free_port
from recallstream.errors import RecallstreamError
from tests.servers.kafka import Kafka
from tests.servers.stack import eventually


class Brokers(ExitStack):
    """Each is also a controller, so a fault can hit the leader of that quorum too."""

    def __init__(self, folder, count):
        super().__init__()
        ids = range(1, count + 1)
        self._relays = [self.enter_context(Relay()) for _ in ids]
        ports = {n: {"CONTROLLER": free_port(), "PEERS": free_port()} for n in ids}
        voters = ",".join(f"{n}@127.0.0.1:{ports[n]['CONTROLLER']}" for n in ids)
        self._nodes = {}
        for n, relay in zip(ids, self._relays, strict=True):
            advertised = f"PLAINTEXT://{relay.address},PEERS://127.0.0.1:{ports[n]['PEERS']}"
            properties = {
                "node.id": n,
                "controller.quorum.voters": voters,
                "advertised.listeners": advertised,
                "inter.broker.listener.name": "PEERS",
                "offsets.topic.replication.factor": count,
                # So that a broker which has come back leads again, and is worth killing again.
                "leader.imbalance.check.interval.seconds": 5,
            }
            node = Kafka(folder / f"kafka-{n}", {"PEERS": "PLAINTEXT"}, properties, ports=ports[n])
            self._nodes[n], relay.target = node, node.port
        self.address = ",".join(relay.address for relay in self._relays)

    def start(self):
        for node in self._nodes.values():
            self.callback(node.stop, SIGKILL)
            node.launch()
        self._until(lambda metadata: len(metadata.brokers) == len(self._nodes), "the brokers")

    def cut(self):
        for relay in self._relays:
            relay.cut()

    def restart_leader(self, topic, partition, number):
        """Stop a partition's leader with this signal. It stays down until another has its place."""

        def leader(metadata):
            return max(metadata.topics[topic].partitions[partition].leader, 0)

        self._until(self._are_in_sync, "replicas to catch up")
        old = self._until(leader, "a leader")
        self._nodes[old].stop(number)
        if len(self._nodes) > 1:
            self._until(lambda metadata: leader(metadata) not in (0, old), "another leader")
        eventually(lambda: _starts(self._nodes[old]), 600, "the broker to start")

    def _are_in_sync(self, metadata):
        partitions = [p for topic in metadata.topics.values() for p in topic.partitions.values()]
        return all(len(partition.isrs) == len(self._nodes) for partition in partitions)

    def _until(self, holds, what):
        def check():
            running = [node.address for node in self._nodes.values() if node.is_running]
            admin = AdminClient({"bootstrap.servers": ",".join(running), "log_level": 0})
            with suppress(KafkaException, KeyError):
                return holds(admin.list_topics(timeout=5))

        return eventually(check, 300, what)


def _starts(node):
    """On a busy machine a broker may give up on the quorum, or find its port in use."""
    with suppress(RecallstreamError):
        node.start()
    return node.is_running


class Relay:
    """Forwards a loopback port to `target`, another one, and can cut what passes through."""

    def __init__(self):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self.target = None
        self._open = set()
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=[near], daemon=True).start()

    def _serve(self, near):
        with near, suppress(OSError), socket.create_connection(("127.0.0.1", self.target)) as far:
            self._open.add(near)
            back = threading.Thread(target=_pump, args=[far, near], daemon=True)
            back.start()
            _pump(near, far)
            back.join()
        self._open.discard(near)

    def cut(self):
        _shut(*list(self._open))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        _shut(self._listener, *list(self._open))
        self._listener.close()


def _pump(source, sink):
    with suppress(OSError):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(1 << 18):
            sink.sendall(data)
    _shut(source, sink)


def _shut(*sockets):
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
