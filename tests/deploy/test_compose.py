"""The Compose file agrees with the code, and its commands work on real servers."""

import json
import os
import re
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from recallstream.dev.processes import free_port
from recallstream.settings import Settings
from tests.deploy.test_containers import PORT
from tests.servers.redis import client_of, durable_redis
from tests.servers.stack import clean_environment

COMPOSE = ("docker-compose", "--env-file", os.devnull)
CONFIG = ("config", "--format", "json")


def services_of(tool, *flags):
    env = clean_environment() | {"RECALLSTREAM_HTTP_TOKEN": "chosen"}
    return json.loads(tool(*COMPOSE, *flags, *CONFIG, env=env).stdout)["services"]


@pytest.fixture(scope="module")
def services(tool):
    return services_of(tool, "--profile", "cluster")


def test_the_cluster_starts_only_when_it_is_asked_for(tool):
    assert sorted(services_of(tool)) == ["kafka", "redis", "worker-1", "worker-2"]


def test_compose_has_no_default_token(tool):
    done = tool(*COMPOSE, *CONFIG, env=clean_environment(), check=False)

    assert done.returncode != 0
    assert "RECALLSTREAM_HTTP_TOKEN" in done.stderr


def test_compose_publishes_only_on_loopback(services):
    assert {port["host_ip"] for s in services.values() for port in s.get("ports", [])} == {
        "127.0.0.1"
    }


def test_compose_points_the_workers_and_the_host_at_its_servers(services):
    worker, kafka = services["worker-1"], services["kafka"]
    advertised = re.findall(r"//([^,]+)", kafka["environment"]["KAFKA_ADVERTISED_LISTENERS"])
    [published], [mount] = kafka["ports"], worker["volumes"]
    from_host = f"{published['host_ip']}:{published['published']}"

    assert advertised == [from_host, worker["environment"]["RECALLSTREAM_KAFKA"]]
    assert from_host == Settings.model_fields["kafka"].default
    assert kafka["volumes"][0]["target"] == kafka["environment"]["KAFKA_LOG_DIRS"]
    assert mount["target"] == worker["environment"]["RECALLSTREAM_CONFIG"]
    assert Path(mount["source"]).is_file()
    assert worker["ports"][0]["target"] == PORT


def test_composes_health_check_passes_on_a_ready_worker(tool, services, service):
    _, _, *arguments, code = services["worker-1"]["healthcheck"]["test"]
    code = code.replace(f":{PORT}", f":{service.workers[0].port}")

    def status(code):
        return tool(sys.executable, *arguments, code, check=False).returncode

    assert (status(code), status(code.replace("/readyz", "/absent"))) == (0, 1)


@pytest.mark.slow
def test_the_profile_makes_three_primaries_with_replicas_once(tool, services, tmp_path):
    creation, worker = services["create-cluster"], services["cluster-worker"]
    assert worker["environment"]["RECALLSTREAM_REDIS"].split("/")[2].split(":")[0] in services
    assert "cluster" in worker["networks"]

    with ExitStack() as servers:
        local = {}
        for name in creation["depends_on"]:
            _, *flags = services[name]["command"]
            node = durable_redis(tmp_path / name, *flags, "--cluster-port", str(free_port()))
            address = services[name]["networks"]["cluster"]["ipv4_address"]
            local[f"{address}:6379"] = f"127.0.0.1:{servers.enter_context(node).port}"
        shell, flag, script, *addresses = creation["command"]
        command = [shell, flag, script.replace("$$", "$"), *(local[each] for each in addresses)]

        first, again = tool(*command, timeout=120), tool(*command, timeout=120)

        info = servers.enter_context(client_of(node)).execute_command("CLUSTER INFO")
    assert (info["cluster_size"], info["cluster_slots_assigned"]) == ("3", "16384")
    assert (first.stdout.count("Adding replica"), again.stdout) == (3, "")
