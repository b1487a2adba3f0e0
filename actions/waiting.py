"""Waits for a run. The run does not depend on it: the keeper does the work."""

import asyncio
from collections.abc import AsyncIterator

from actions import keepers, watchdog
from actions.folder import RunFolder
from actions.runner import Runner
from store import runs
from store.errors import StoreError
from store.runs import Run

_FIRST_LOOK, _SLOWEST_LOOK = 0.005, 0.1


async def following(runner: Runner, run: Run, slowest: float = _SLOWEST_LOOK) -> AsyncIterator[Run]:
    """Yield the run after each look, the last time when it has ended."""
    pause = _FIRST_LOOK
    while (run := await look(runner, run)).is_open:
        yield run
        await asyncio.sleep(pause)
        pause = min(2 * pause, slowest)
    await watchdog.stop_remains(runner.store, run)
    yield run


async def until_it_starts(runner: Runner, run: Run) -> Run:
    async for latest in following(runner, run):
        if latest.state != "triggered":
            break
    return latest


async def until_it_ends(runner: Runner, run: Run, slowest: float = _SLOWEST_LOOK) -> Run:
    """The pause between looks grows to `slowest` seconds."""
    async for latest in following(runner, run, slowest):
        run = latest
    return run


async def look(runner: Runner, run: Run) -> Run:
    store = runner.store
    try:
        latest = await runs.by_number(store.read, run.number) or run
        return (await watchdog.settle_one(store, latest, convict=True)).run
    except StoreError:
        if not keepers.observe(RunFolder.of(store.folder, run.number)).locked:
            raise
        return run  # Its keeper goes on, and the store may be well again by the end.
