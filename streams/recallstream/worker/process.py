"""The process around the app, for `recallstream worker` and `faust worker` alike."""

import faulthandler
import logging
import signal
import sys
from typing import Any, NoReturn

import faust

from recallstream.errors import RecallstreamError
from recallstream.runtime.logs import configure_logging
from recallstream.runtime.memory import use_one_heap
from recallstream.worker.app import WorkerApp

log = logging.getLogger("recallstream")


class WorkerProcess(faust.Worker):
    """Faust stops it on SIGINT and SIGTERM, and exits with 1 after a crash."""

    app: WorkerApp

    def __init__(self, app: WorkerApp, **options: Any) -> None:
        super().__init__(app, override_logging=False, **options)
        # Only our own lines reach the log, which may be JSON.
        app.conf.web_enabled, self.spinner, self.quiet = False, None, True
        self._refusal: Exception | None = None

    def execute_from_commandline(self) -> NoReturn:
        settings = self.app.settings
        configure_logging(settings.log_level, as_json=settings.log_format == "json")
        # A crash in a kernel or a C library would otherwise leave nothing in the log.
        faulthandler.enable()
        use_one_heap()
        try:
            super().execute_from_commandline()
        finally:
            if self._refusal:
                sys.exit(f"Error: {self._refusal}")
            log.info("Stopped")

    def install_signal_handlers(self) -> None:
        super().install_signal_handlers()
        # Faust's opens a debugger, which would hang the worker.
        self.loop.remove_signal_handler(signal.SIGUSR2)

    async def start(self) -> None:
        try:
            await super().start()
        except (RecallstreamError, OSError) as error:
            self._refusal = error  # One line, where Faust would log a traceback.

    async def on_startup_finished(self) -> None:
        self.add_future(self._log_when_ready())

    async def _log_when_ready(self) -> None:
        await self.app.until_ready()
        log.info("Ready", extra={"role": self.app.settings.role})
