import os
import re
import shutil
import signal

import pytest
from playwright.sync_api import expect, sync_playwright

from recallstream.dev.processes import ChildServer, free_port
from tests.servers.redis import url_of
from tests.servers.stack import COMMAND, Stack, clean_environment, eventually
from tests.streams.http.calls import TOKEN

_OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


@pytest.fixture
def worker(service):
    return service.workers[0]


@pytest.fixture(scope="session")
def locked(kafka_address, shared_redis, tmp_path_factory):
    """One worker with a token and an experiment, which logs all it can."""
    folder = tmp_path_factory.mktemp("locked")
    config = folder / "settings.toml"
    config.write_text('[experiment]\nname = "<i>spring</i>"\narms = { blend = 1, binary = 1 }\n')
    given = {"http_token": TOKEN + "\n", "log_level": "debug", "partitions": 1, "max_wait": 20}
    with Stack(kafka_address, url_of(shared_redis), folder, **given) as made:
        made.worker = made.start_worker("--config", config)
        yield made


class Dev(ChildServer):
    def __init__(self, log):
        port = free_port()
        flags = ["--sample", f"--http=127.0.0.1:{port}", "--max-wait=20"]
        super().__init__([*COMMAND, "dev", *flags], port, log, clean_environment())
        self.url = f"http://127.0.0.1:{port}"

    def read_addresses(self):
        eventually(lambda: "Ready." in self.log.read_text() or not self.is_running, 240)
        printed = self.log.read_text()
        assert self.is_running, printed
        self.console = re.search(r"Console: (.*)", printed)[1]
        self.variables = dict(re.findall(r"^(RECALLSTREAM_\w+)=(.*)", printed, re.MULTILINE))


@pytest.fixture(scope="module")
def dev(tmp_path_factory):
    """`dev --sample`, and the addresses that it printed."""
    process = Dev(tmp_path_factory.mktemp("dev") / "log")
    process.launch()
    try:
        process.read_addresses()
        yield process
    finally:
        process.stop(signal.SIGINT)


# Playwright runs an event loop on this thread, so it must end before any async test starts.
@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        assert not os.environ.get("CI"), "CI needs Chromium, for the console"
        pytest.skip("the console's tests need chromium on PATH")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=_OFFLINE)


@pytest.fixture
def page(browser):
    """Fails the test if a script throws, or breaks the content security policy."""
    page, faults = browser.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
    yield page
    page.close()
    assert not faults
