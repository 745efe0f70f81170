"""The worker of `dev --sample`."""

import asyncio

from recallstream.app import App
from recallstream.dev import sample
from recallstream.events.positions import Positions, lag
from recallstream.kafka.publisher import to_message


class SampleApp(App):
    """It is ready only once the sample is stored."""

    async def on_start(self) -> None:
        await super().on_start()
        # HTTP starts after this returns, so no answer can lack the sample and not say stale.
        events = (*sample.events(self.settings.scale), *sample.experiment_events())
        ends = await self.context.publisher.deliver(to_message(self.settings, e) for e in events)
        if self.http:
            self.http.console.opening = sample.CONSOLE_OPENING
            self.http.console.users = sample.HOBBIES
        if "ingest" in self.settings.role:
            self.context.health.expect("sample")
            self.add_future(self._await_storing(await self.context.publisher.as_positions(ends)))

    async def _await_storing(self, ends: Positions) -> None:
        health = self.context.health
        while "sample" in health.problems:
            await asyncio.sleep(0.02)
            async with health.attempt("sample"):
                if not lag(ends, await self.context.store.positions()):
                    health.clear("sample")
