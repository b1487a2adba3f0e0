"""The judging loop: it judges a run at once when its keeper asks, and all runs on a tick."""

import asyncio
import time
from contextlib import suppress

from actions.base import clock
from actions.base.errors import PartlyFailed
from actions.runs import launcher, reconciler
from actions.runs.judge import START_WITHIN
from actions.runs.queueing import can_be_remade
from actions.runs.reconciler import Finding
from bot.app import App
from store import queue, runs
from store.runs import Run

TICK = 1.0
IDLE_TICK = 15.0
"""The tick while no run is open. Whoever opens one wakes the service, and so does its keeper."""


class Judging:
    def __init__(self, app: App) -> None:
        self._app = app
        app.runner.queueing.is_in_the_service = True
        self._next_tick = 0.0
        self._is_first_look = True
        self._errors: dict[int, BaseException] = {}
        """For each run that cannot be judged, or whose orphans cannot be stopped."""
        self.hints: set[str] = set()
        self.ticked_at = time.monotonic()

    async def step(self) -> float:
        store, runner, now = self._app.store, self._app.runner, time.monotonic()
        hints, self.hints = self.hints, set()
        is_tick = now >= self._next_tick or not all(hint.isdecimal() for hint in hints)
        if is_tick:
            live = await queue.to_judge(store.read, now)
            self._errors = {
                r.number: self._errors[r.number] for r in live if r.number in self._errors
            }
        else:
            live = [run for hint in hints if (run := await runs.by_number(store.read, int(hint)))]
        for run in live if self._is_first_look else ():
            await self._take_over(run)
        self._is_first_look = False
        for finding in await reconciler.reconcile(store, live, mark_failed=True):
            self._follow_up(finding)
        await runner.advance()
        if is_tick:
            self._next_tick, self.ticked_at = now + IDLE_TICK, now
            runner.launcher.reap()
        if live:
            self._next_tick = min(self._next_tick, now + TICK)
        with suppress(OSError):  # The next launch tries again, and tells of it.
            runner.launcher.start_spare()
        rest = min(self._next_tick, runner.queueing.next_retry_tick) - time.monotonic()
        for error in self._errors.values():
            raise PartlyFailed(error, rest)
        return rest

    async def _take_over(self, run: Run) -> None:
        """Launch a run that was admitted just before a crash."""
        app, now = self._app, clock.now()
        is_fresh = run.boot == now.boot and now.tick - run.triggered_tick < START_WITHIN
        is_admitted = run.state == "triggered" and not run.waiting_for
        is_claimed = is_admitted and launcher.observe(app.folder(run)).claimed
        if is_fresh and is_admitted and can_be_remade(run) and not is_claimed:
            await app.runner.relaunch_soon(run)

    def _follow_up(self, finding: Finding) -> None:
        def note(stopping: asyncio.Task[None]) -> None:
            if not stopping.cancelled() and (error := stopping.exception()):
                self._errors[run.number] = error

        run = finding.run
        if finding.error:
            self._errors[run.number] = finding.error
        elif run.has_orphans:
            self._app.runner.stop_orphans(run).add_done_callback(note)
        else:
            self._errors.pop(run.number, None)
