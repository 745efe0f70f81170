"""Child servers on loopback, for the embedded commands, the tests and the benchmarks."""

import signal
import socket
import subprocess
import time
from collections import deque
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from recallstream.errors import RecallstreamError

_recent_ports: deque[int] = deque(maxlen=500)


def free_port() -> int:
    """Not one of the last few, whose servers may have yet to start."""
    while True:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            port: int = listener.getsockname()[1]
        if port not in _recent_ports:
            _recent_ports.append(port)
            return port


class ChildServer:
    """A process that listens on `port`. It can be stopped and started again."""

    def __init__(
        self, command: Sequence[str], port: int, log: Path, env: Mapping[str, str] | None = None
    ) -> None:
        self.command, self.port, self.log, self.env = list(command), port, log, env
        self.process: subprocess.Popen[bytes] | None = None

    def launch(self) -> None:
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=self.env
            )

    def start(self, timeout: float = 120) -> None:
        self.launch()
        deadline = time.monotonic() + timeout
        while self.is_running and time.monotonic() < deadline:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", self.port)) == 0:
                    return
            time.sleep(0.02)
        self.stop(signal.SIGKILL)
        last_words = self.log.read_text(errors="replace")[-1_000:].strip()
        raise RecallstreamError(f"{Path(self.command[0]).name} did not start: {last_words}")

    @property
    def is_running(self) -> bool:
        return self.process is not None and self.process.poll() is None

    def send(self, number: signal.Signals) -> None:
        if self.process:
            self.process.send_signal(number)

    def stop(self, number: signal.Signals = signal.SIGTERM, timeout: float = 60) -> int | None:
        """Signal the process, wait for it, and return its exit status."""
        if self.process is None:
            return None
        self.send(number)
        try:
            return self.process.wait(timeout)
        except subprocess.TimeoutExpired:
            return self.stop(signal.SIGKILL)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop(signal.SIGKILL)
