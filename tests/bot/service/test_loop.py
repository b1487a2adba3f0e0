import asyncio
from contextlib import suppress

import pytest

from bot.service import loop as loops
from bot.service.loop import Loop
from tests.rig.machine import TIMEOUT


async def raises():
    raise ZeroDivisionError


async def hangs():
    await asyncio.Future()


async def awaits_something_cancelled():
    gone = asyncio.Future()
    gone.cancel()
    await gone


@pytest.fixture(autouse=True)
def _no_backoff(monkeypatch):
    monkeypatch.setattr(loops, "backoff", lambda _: 0)


@pytest.mark.parametrize("mishap", [raises, hangs, awaits_something_cancelled])
async def test_a_step_that_goes_wrong_is_tried_again_and_logged_once(monkeypatch, caplog, mishap):
    async def step():
        failures_seen.append(loop.failures)
        if len(failures_seen) <= 3:
            await mishap()
        fixed.set()
        return TIMEOUT

    monkeypatch.setattr(loops, "HUNG_AFTER", 0.01)
    loop, failures_seen, fixed = Loop("judging", step), [], asyncio.Event()
    running = asyncio.create_task(loop.run())
    await asyncio.wait_for(fixed.wait(), TIMEOUT)
    running.cancel()
    assert failures_seen == [0, 1, 2, 3]
    assert loop.error is None
    assert [record.getMessage()[:23] for record in caplog.records] == ["The judging loop failed"]


async def test_a_wake_during_a_step_is_not_lost():
    async def step():
        loop.wake()
        return 10 * TIMEOUT

    loop = Loop("delivery", step)
    await asyncio.wait_for(loop.turn(), TIMEOUT)
    assert loop.error is None


@pytest.mark.parametrize("clean_up", [lambda: asyncio.sleep(0), raises], ids=["clean", "raising"])
async def test_a_loop_ends_when_it_is_cancelled_in_mid_step(clean_up):
    async def step():
        begun.set()
        try:
            await hangs()
        finally:
            await clean_up()

    begun = asyncio.Event()
    running = asyncio.create_task(Loop("polling", step).run())
    await begun.wait()
    running.cancel()
    await asyncio.wait([running], timeout=TIMEOUT)
    assert running.cancelled()


async def test_a_loop_ends_though_its_step_has_swallowed_the_cancellation():
    """As `asyncio.wait_for` does in Python 3.11, if its answer comes at the same moment."""

    async def step():
        if not begun.is_set():
            begun.set()
            with suppress(asyncio.CancelledError):
                await hangs()
        return 10 * TIMEOUT

    begun = asyncio.Event()
    running = asyncio.create_task(Loop("link", step).run())
    await begun.wait()
    running.cancel()
    await asyncio.wait([running], timeout=TIMEOUT)
    assert running.cancelled()
