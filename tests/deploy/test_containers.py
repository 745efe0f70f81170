"""The image and the manifests agree with the code and with each other."""

import re
import shlex
import shutil
import sys
import tomllib
from pathlib import Path

import kubernetes_validate
import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from recallstream.cli import main
from recallstream.settings import Settings, load_settings
from tests.servers.stack import clean_environment

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
DOCKERFILE = (DEPLOY / "Dockerfile").read_text()
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def instructions(name):
    return re.findall(rf"^{name} (.*)", DOCKERFILE, re.MULTILINE)


[PORT] = map(int, instructions("EXPOSE"))


@pytest.fixture(scope="module")
def manifests(tool):
    return list(yaml.safe_load_all(tool("kubectl", "kustomize", DEPLOY).stdout))


def of_kind(manifests, kind):
    return [each for each in manifests if each["kind"] == kind]


def test_every_variable_is_a_setting():
    files = [ROOT / "docker-compose.yml", ROOT / "docs" / "operations.md", *DEPLOY.rglob("*")]
    text = "".join(file.read_text("utf-8") for file in files if file.is_file())

    named = {name.lower() for name in re.findall(r"RECALLSTREAM_(\w+)", text)}

    assert named - Settings.model_fields.keys() == {"config"}
    assert load_settings(DEPLOY / "settings.toml").model_fields_set


@pytest.mark.parametrize("page", ["operations.md", "sources.md"])
def test_every_command_in_the_manual_has_its_flags(page):
    text = (ROOT / "docs" / page).read_text("utf-8")
    lines = re.findall(r"(?:^|`|\$ |-- )recallstream ([^`#|\n]+)", text, re.MULTILINE)

    assert lines
    for words in map(shlex.split, lines):
        command = main
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        flags = {word.partition("=")[0] for word in words if word.startswith("--")}
        assert flags <= {flag for parameter in command.params for flag in parameter.opts}


def test_the_image_copies_only_what_exists_and_is_let_in():
    let_in = re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    copied = [path for line in instructions("COPY") for path in line.split()[:-1]]

    assert sorted(copied) == sorted(let_in)
    assert all((ROOT / path).exists() for path in copied)


def test_the_pins_satisfy_the_project_and_leave_out_the_embedded_servers():
    lines = (DEPLOY / "requirements.txt").read_text().splitlines()
    pins = [Requirement(line) for line in lines if not line.startswith("#")]

    def versions(wanted):
        name = canonicalize_name(wanted.name)
        return [str(pin.specifier).removeprefix("==") for pin in pins if pin.name == name]

    extras = PROJECT["optional-dependencies"]
    for wanted in map(Requirement, PROJECT["dependencies"] + extras["avro"] + extras["protobuf"]):
        assert versions(wanted), f"{wanted} is not pinned: run .ci/pin"
        assert all(version in wanted.specifier for version in versions(wanted))
    assert not any(versions(Requirement(x)) for x in extras["embedded"])


def test_the_entry_point_gives_numba_a_writable_copy_for_a_portable_cpu(tool, tmp_path):
    script = shutil.copy(DEPLOY / "with-kernels", tmp_path)
    (tmp_path / "kernels").mkdir()
    (tmp_path / "kernels" / "built").write_text("once")
    env = clean_environment() | {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "NUMBA_CPU_NAME": ""}
    ask = "from numba import config; print((config.CPU_NAME, config.CPU_FEATURES))"

    target = tool("sh", script, sys.executable, "-c", ask, env=env).stdout.strip()

    assert target in ("('x86-64-v3', '')", "('generic', '')")
    assert (tmp_path / "cache" / "built").read_text() == "once"


def test_the_manifests_fit_kubernetes_schemas(manifests):
    assert len(manifests) == 11
    for manifest in manifests:
        kubernetes_validate.validate(manifest, "1.34", strict=True)


def test_each_role_has_its_own_pods_service_and_settings(manifests):
    [files] = of_kind(manifests, "ConfigMap")
    selectors = [each["spec"]["selector"] for each in of_kind(manifests, "Service")]
    roles = []
    for deployment in of_kind(manifests, "Deployment"):
        pod = deployment["spec"]["template"]
        [container] = pod["spec"]["containers"]
        env = {each["name"]: each for each in container["env"]}
        label = env["RECALLSTREAM_ROLE"]["valueFrom"]["fieldRef"]["fieldPath"].split("'")[1]
        roles.append(pod["metadata"]["labels"][label])
        config = Path(env["RECALLSTREAM_CONFIG"]["value"])

        assert selectors.count(pod["metadata"]["labels"]) == 1
        assert container["args"] == [main.commands["worker"].name]
        assert container["image"].endswith(f":{PROJECT['version']}")
        assert container["ports"][0]["containerPort"] == PORT
        assert container["volumeMounts"][0]["mountPath"] == str(config.parent)
        assert pod["spec"]["volumes"][0]["configMap"]["name"] == files["metadata"]["name"]
        assert config.name in files["data"]
    assert sorted(roles) == sorted(Settings.model_fields["role"].default)


def test_the_weekly_job_tunes_with_the_workers_image_and_settings(manifests):
    [job] = of_kind(manifests, "CronJob")
    pod = job["spec"]["jobTemplate"]["spec"]["template"]["spec"]
    workers = of_kind(manifests, "Deployment")[0]["spec"]["template"]["spec"]
    [container], [worker] = pod["containers"], workers["containers"]
    name, *flags = container["args"]

    assert main.commands[name].make_context(name, flags).params["apply"] is True
    assert pod["volumes"] == workers["volumes"]
    for shared in ("image", "envFrom", "volumeMounts", "securityContext"):
        assert container[shared] == worker[shared]


def test_a_worker_serves_every_probed_and_scraped_path(manifests, service):
    [container] = of_kind(manifests, "Deployment")[0]["spec"]["template"]["spec"]["containers"]
    monitor = yaml.safe_load((DEPLOY / "monitoring" / "pod-monitor.yaml").read_text())
    probes = [container[f"{kind}Probe"]["httpGet"] for kind in ("startup", "liveness", "readiness")]

    for probe in probes + monitor["spec"]["podMetricsEndpoints"]:
        assert probe["port"] == container["ports"][0]["name"]
        assert service.workers[0].get(probe["path"])[0] == 200
