"""Waits for a run by polling. The run does not depend on this: its keeper does the work."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import asdict, fields, replace

from actions.base import clock
from actions.base.refusal import Refusal
from actions.runs import launcher, reconciler, recovery
from actions.runs.folder import RunFolder
from actions.runs.judge import Verdict, judge
from actions.runs.runner import Runner
from store import queue, runs
from store.errors import StoreError
from store.runs import Run

_FIRST_POLL, _SLOWEST_POLL = 0.005, 0.1


async def following(
    runner: Runner, run: Run, slowest: float = _SLOWEST_POLL, *, retries: bool = True
) -> AsyncIterator[Run]:
    """Yield the run, or its latest attempt, after each poll. The last one yielded has ended."""
    pause = _FIRST_POLL
    while (run := await look(runner, run, retries)).is_open:
        yield run
        await asyncio.sleep(pause)
        pause = min(2 * pause, slowest)
    with suppress(StoreError):  # The orphans are stopped before the store is written.
        await reconciler.stop_orphans(runner.store, run)
    yield run


async def until_it_starts(runner: Runner, run: Run) -> Run:
    """Wait until the run has started, has ended, or has to wait in the queue."""
    async for latest in following(runner, run):
        if latest.state != "triggered" or (latest.waiting_for and not runner.is_stopping_orphans):
            break
    return latest


async def until_it_ends(runner: Runner, run: Run, slowest: float = _SLOWEST_POLL) -> Run:
    """Wait until the run has ended. The interval between polls grows to `slowest` seconds."""
    async for latest in following(runner, run, slowest):
        run = latest
    return run


async def look(runner: Runner, run: Run, retries: bool = True) -> Run:
    """Poll once, and return the run as it is now.

    If the store fails, the state is taken from the run's folder, and is recorded later.
    """
    store = runner.store
    try:
        await recovery.reconnect(store)
        # A step of its own may be waiting behind a run that nobody else is there to launch.
        if run.waiting_for or (not run.needs_place and await queue.length(store.read)):
            await runner.advance()
        stored = await runs.by_number(store.read, run.number)
        if stored is None and not RunFolder.of(store.folder, run.number).path.exists():
            cause = f"{run.run_id} is no longer on record, so its result is not known"
            raise Refusal(cause, "Unless a restore has dropped it, raise keep in the settings.")
        run = stored or run
        run = (await reconciler.reconcile_one(store, run, mark_failed=True)).run
        return await runs.latest_attempt(store.read, run) if retries else run
    except (StoreError, OSError):
        evidence = launcher.observe(RunFolder.of(store.folder, run.number))
        verdict = judge(run, evidence, clock.now())
        if verdict.suspicion and not evidence.locked:
            raise
        return _as_if_recorded(run, verdict)


def _as_if_recorded(run: Run, verdict: Verdict) -> Run:
    if heartbeat := verdict.heartbeat:
        run = replace(
            run, state="started", **{f.name: getattr(heartbeat, f.name) for f in fields(heartbeat)}
        )
    if (ending := verdict.ending) is None:
        return run
    facts = asdict(replace(ending, artifact=ending.artifact or run.artifact))
    return replace(run, completed_at=facts.pop("at"), failure_reason=facts.pop("reason"), **facts)
