"""The order of steps on the models, by a clock that only the steps move."""

import asyncio
import threading
from contextlib import closing
from functools import partial

import pytest

from recallstream.answering import scheduler as module
from recallstream.answering.scheduler import Scheduler, Share


class Rig:
    def __init__(self, scheduler):
        self.scheduler, self.now, self.steps, self._ends = scheduler, 0, "", []

    def job(self, name, steps, milliseconds, then=None):
        self._ends.append(end := asyncio.Event())

        def run():
            for step in range(steps):
                self.now += milliseconds / 1000
                self.steps += name
                if then:
                    then(step)
                yield
            yield end.set

        return run()

    async def order(self, *submitted):
        """Submit all before any starts."""
        gate = threading.Event()
        held = asyncio.create_task(self.scheduler.call(gate.wait))
        await asyncio.sleep(0)
        for share, *jobs in submitted:
            self.scheduler.submit(share, jobs)
        gate.set()
        await asyncio.gather(held, *(end.wait() for end in self._ends))
        return self.steps


@pytest.fixture
def rig(monkeypatch):
    with closing(Scheduler(crash=pytest.fail)) as scheduler:
        made = Rig(scheduler)
        monkeypatch.setattr(module, "perf_counter", lambda: made.now)
        yield made


async def test_shares_get_time_by_weight_however_long_their_steps(rig):
    order = await rig.order((Share(), rig.job("H", 3, 45)), (Share(4), rig.job("l", 50, 8)))

    assert [len(run) for run in order.split("H")] == [0, 23, 22, 5]


async def test_a_share_that_was_idle_waits_for_one_step_and_has_saved_up_little(rig):
    loop, light = asyncio.get_running_loop(), rig.job("l", 100, 1)

    async def arrive():
        rig.scheduler.submit(Share(), [light])

    def during(step):
        if step == 9:
            asyncio.run_coroutine_threadsafe(arrive(), loop).result()

    order = await rig.order((Share(), rig.job("H", 12, 44.5, during)))

    assert order.startswith("H" * 10 + "l" * 55 + "H")


async def test_the_jobs_of_a_share_take_turns_and_short_ones_are_not_split(rig):
    jobs = rig.job("H", 3, 45), rig.job("a", 2, 0.5), rig.job("b", 2, 0.5)

    assert await rig.order((Share(), *jobs)) == "HaabbHH"


async def test_a_call_gives_its_result_or_its_error_and_may_be_abandoned(rig):
    abandoned = asyncio.create_task(rig.scheduler.call(int, "1"))
    await asyncio.sleep(0)
    abandoned.cancel()

    with pytest.raises(ValueError, match="invalid literal"):
        await rig.scheduler.call(int, "x")
    assert await rig.scheduler.call(int, "7") == 7


async def test_inline_steps_run_on_the_loop_in_their_turn_and_let_it_run_too(rig):
    loop, threads = asyncio.get_running_loop(), {"H": set(), "l": set()}

    def note(name):
        return lambda _step: threads[name].add(threading.current_thread())

    def other_work():
        rig.steps += "."

    def light(step):
        note("l")(step)
        if step == 0:
            loop.call_soon(other_work)

    heavy, inline = rig.job("H", 2, 45, note("H")), rig.job("l", 20, 3, light)
    order = await rig.order((Share(), heavy), (Share(4, is_inline=True), inline))

    assert order == "H" + "l" * 4 + "." + "l" * 16 + "H"
    assert threads["l"] == {threading.current_thread()}
    assert threads["H"].isdisjoint(threads["l"])


async def test_a_request_waits_for_one_step_of_a_backlog_of_updates(rig):
    loop, request = asyncio.get_running_loop(), rig.job("r", 1, 1)

    async def arrive():
        rig.scheduler.submit(Share(4, is_inline=True), [request])

    def update(number):
        rig.now, rig.steps = rig.now + 0.005, rig.steps + str(number)
        if number == 2:
            asyncio.run_coroutine_threadsafe(arrive(), loop).result()
        return number

    assert await rig.scheduler.call_each(partial(update, n) for n in range(5)) == [0, 1, 2, 3, 4]
    assert rig.steps == "012r34"


@pytest.mark.parametrize("is_inline", [False, True])
async def test_a_job_that_raises_is_a_crash_and_not_a_hang(is_inline):
    crashes = asyncio.Queue()

    with closing(Scheduler(crashes.put_nowait)) as scheduler:
        scheduler.submit(Share(is_inline=is_inline), [(1 / 0 for _ in "a")])

        assert isinstance(await asyncio.wait_for(crashes.get(), 30), ZeroDivisionError)
