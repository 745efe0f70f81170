"""The servers of a fault run: Kafka behind a relay, and two Redis nodes under a Sentinel."""

import shutil
import signal
import socket
import subprocess
import threading
from contextlib import ExitStack, suppress

import pytest

from recallstream.dev.processes import ChildServer, free_port
from tests.servers.redis import client_of, durable_redis, once_it_answers

MASTER = "store"
_PATIENT_MS = 120_000

needs_redis_tools = pytest.mark.skipif(
    not shutil.which("redis-check-aof"), reason="needs redis-check-aof on PATH"
)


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


def repair(log):
    command = ["redis-check-aof", "--fix", log]
    subprocess.run(command, input=b"y\n", capture_output=True, check=True)


class ReplicatedRedis(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self._folders = {}
        for name in ("first", "second"):
            flags = ["--repl-diskless-sync-delay", "0", "--appendfsync", "no"]
            node = durable_redis(folder / name, *flags)
            node.client = self.enter_context(client_of(node, retry=None))
            self._folders[node] = folder / name
        self.primary, self.replica = self._folders
        port, config = free_port(), folder / "sentinel.conf"
        config.write_text(
            f"bind 127.0.0.1\nport {port}\ndir {folder}\n"
            f"sentinel monitor {MASTER} 127.0.0.1 {self.primary.port} 1\n"
            f"sentinel down-after-milliseconds {MASTER} {_PATIENT_MS}\n"
            f"sentinel failover-timeout {MASTER} 3000\n"
        )
        command = [self.primary.command[0], str(config), "--sentinel"]
        self.sentinel = ChildServer(command, port, folder / "sentinel.log")
        self._watcher = self.enter_context(client_of(self.sentinel))
        self.url, self.sentinels = f"redis://{MASTER}", f"127.0.0.1:{port}"

    @property
    def client(self):
        return self.primary.client

    def start(self):
        for server in (self.primary, self.replica, self.sentinel):
            self.callback(server.stop, signal.SIGKILL)
        self.primary.start()
        self._start_replica()
        self._until_replicated()
        self.sentinel.start()

    def _start_replica(self):
        command = self.replica.command
        self.replica.command = [*command, "--replicaof", "127.0.0.1", str(self.primary.port)]
        self.replica.start()
        self.replica.command = command

    def _until_replicated(self):
        def is_linked():
            return self.replica.client.info("replication")["master_link_status"] == "up"

        once_it_answers(is_linked, "the replica's link")

    def restart(self, number, lose_bytes=0):
        """Sentinel is patient, so the same node comes back, less the tail of its log."""
        self.primary.stop(number)
        if lose_bytes:
            logs = self._folders[self.primary].glob("appendonlydir/*.incr.aof")
            newest = max(logs, key=lambda path: int(path.name.split(".")[2]))
            with newest.open("r+b") as log:
                log.truncate(max(newest.stat().st_size - lose_bytes, 0))
            # As docs/guarantees.md advises. Redis' own repair can leave half a write in the log.
            repair(newest)
        self.primary.start()
        once_it_answers(self.client.dbsize, "Redis to load")

    def fail_over(self, while_lagging):
        """Let the replica fall behind, kill the primary, and wait for Sentinel to act."""
        self._until_replicated()
        once_it_answers(self._sentinel_sees_the_replica, "Sentinel to see the replica")
        self.replica.client.config_set("masterauth", "wrong")
        self.replica.client.client_kill_filter(_type="master")
        while_lagging()
        self.primary.stop(signal.SIGKILL)
        self._watcher.execute_command("SENTINEL SET", MASTER, "down-after-milliseconds", 1_500)
        self.primary, self.replica = self.replica, self.primary
        once_it_answers(self._sentinel_names_the_primary, "the failover")
        self._watcher.execute_command(
            "SENTINEL SET", MASTER, "down-after-milliseconds", _PATIENT_MS
        )
        self.client.config_set("masterauth", "")
        shutil.rmtree(self._folders[self.replica] / "appendonlydir")
        self._start_replica()

    def _sentinel_sees_the_replica(self):
        return any(
            seen["port"] == self.replica.port
            and seen["flags"] == "slave"
            and seen["master-link-status"] == "ok"
            for seen in self._watcher.sentinel_slaves(MASTER)
        )

    def _sentinel_names_the_primary(self):
        return self._watcher.sentinel_master(MASTER)["port"] == self.primary.port
