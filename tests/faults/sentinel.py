"""The Redis of a fault run with one shard: two nodes under a Sentinel."""

import shutil
import signal
from contextlib import ExitStack

from recallstream.dev.processes import ChildServer, free_port
from tests.servers.redis import client_of, durable_redis, once_it_answers

MASTER = "store"
_PATIENT_MS = 120_000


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
        self.url, self.settings = f"redis://{MASTER}", {"redis_sentinels": f"127.0.0.1:{port}"}

    @property
    def client(self):
        return self.primary.client

    @property
    def primaries(self):
        return [self.primary]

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

    def restart(self, node, number, lose_bytes=0):
        """Sentinel is patient, so the same node comes back, less the tail of its log."""
        node.stop(number)
        if lose_bytes:
            logs = self._folders[node].glob("appendonlydir/*.incr.aof")
            newest = max(logs, key=lambda path: int(path.name.split(".")[2]))
            with newest.open("r+b") as log:
                log.truncate(max(newest.stat().st_size - lose_bytes, 0))
        node.start()
        once_it_answers(node.client.dbsize, "Redis to load")

    def fail_over(self, node, while_lagging):
        """Let the replica fall behind, kill the primary, and wait for Sentinel to act."""
        self._until_replicated()
        once_it_answers(self._sentinel_sees_the_replica, "Sentinel to see the replica")
        self.replica.client.config_set("masterauth", "wrong")
        self.replica.client.client_kill_filter(_type="master")
        while_lagging()
        node.stop(signal.SIGKILL)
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
