"""A single Apache Kafka node in KRaft mode, run from its jars."""

import hashlib
import os
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

from recallstream.dev.processes import ChildServer, free_port

POM = Path(__file__).with_name("pom.xml")
CLUSTER_ID = "cmVjYWxsc3RyZWFtLXRlcw"


def is_available():
    return bool(shutil.which("java") and shutil.which("mvn"))


@cache
def class_path(pom=POM):
    """Fetch the jars once, into the user's cache."""
    caches = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "recallstream"
    jars = caches / f"kafka-{hashlib.sha256(pom.read_bytes()).hexdigest()[:12]}"
    if not jars.exists():
        caches.mkdir(parents=True, exist_ok=True)
        partial = Path(tempfile.mkdtemp(dir=caches))
        shutil.copy(pom, partial / "pom.xml")
        fetch = ["mvn", "-q", "-B", "dependency:copy-dependencies", "-DoutputDirectory=."]
        subprocess.run(fetch, cwd=partial, check=True)
        partial.rename(jars)
    return f"{jars}/*"


def java(main_class, *arguments, options=("-XX:TieredStopAtLevel=1",), classes=None):
    path = os.pathsep.join(map(str, filter(None, [class_path(), classes])))
    return ["java", *options, "-XX:+UseSerialGC", "-cp", path, main_class, *arguments]


def compile_policy(folder):
    """Put HostPolicy where the broker of this folder finds it."""
    source = POM.with_name("HostPolicy.java")
    subprocess.run(["javac", "-proc:none", "-cp", class_path(), "-d", folder, source], check=True)


class Kafka(ChildServer):
    """`listeners` adds ports as {name: protocol}; `properties` adds broker settings."""

    def __init__(
        self,
        folder,
        listeners=None,
        properties=None,
        format_flags=(),
        is_controller=True,
        ports=None,
    ):
        folder.mkdir(parents=True, exist_ok=True)
        protocols = {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT"} | (listeners or {})
        self.ports = {name: free_port() for name in protocols} | (ports or {})
        self.address = f"127.0.0.1:{self.ports['PLAINTEXT']}"
        urls = [f"{name}://127.0.0.1:{port}" for name, port in self.ports.items()]
        if not is_controller:
            urls = [url for url in urls if not url.startswith("CONTROLLER")]
        self.voters = f"1@127.0.0.1:{self.ports['CONTROLLER']}"
        settings = {
            "process.roles": "broker,controller" if is_controller else "broker",
            "node.id": 1,
            "controller.quorum.voters": self.voters,
            "controller.listener.names": "CONTROLLER",
            "listeners": ",".join(urls),
            "advertised.listeners": ",".join(urls),
            "listener.security.protocol.map": ",".join(map(":".join, protocols.items())),
            "log.dirs": folder / "data",
            "auto.create.topics.enable": "false",
            "offsets.topic.num.partitions": 1,
            "offsets.topic.replication.factor": 1,
            "transaction.state.log.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            # After kill -9 the node can't register again until its old session has ended.
            "broker.session.timeout.ms": 4000,
            "broker.heartbeat.interval.ms": 500,
            # Tests date records years back, which Kafka would delete within five minutes.
            "log.retention.ms": -1,
            "log.cleaner.dedupe.buffer.size": 4_000_000,
            "log.cleaner.backoff.ms": 200,
        } | (properties or {})
        config = folder / "server.properties"
        config.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
        storage = java(
            "kafka.tools.StorageTool", "format", "-t", CLUSTER_ID, "-c", str(config), classes=folder
        )
        subprocess.run([*storage, *format_flags], check=True, capture_output=True)
        command = java("kafka.Kafka", str(config), options=["-Xms256m", "-Xmx1g"], classes=folder)
        super().__init__(command, self.ports["PLAINTEXT"], folder / "kafka.log")
