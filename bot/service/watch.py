"""The service's judging: at once for a run whose keeper rings, and for all runs on a slow tick."""

import asyncio
import time
from contextlib import suppress

from actions import clock, keepers, watchdog
from actions.job import EXEC
from actions.judge import START_WITHIN
from actions.refusal import Refusal
from bot.app import App
from store import runs
from store.runs import Run

TICK = 1.0
IDLE_TICK = 15.0
"""With no open run. Whoever opens one rings the bell, and so does its keeper."""


class Watch:
    def __init__(self, app: App) -> None:
        self._app = app
        self._next_tick = 0.0
        self._is_first_look = True
        self._stopping: dict[int, asyncio.Task[None]] = {}
        self.hints: set[str] = set()
        self.ticked_at = time.monotonic()

    async def step(self) -> float:
        store, now = self._app.store, time.monotonic()
        hints, self.hints = self.hints, set()
        is_tick = now >= self._next_tick or not all(hint.isdecimal() for hint in hints)
        if is_tick:
            live = await runs.live(store.read)
        else:
            live = [run for hint in hints if (run := await runs.by_number(store.read, int(hint)))]
        if self._is_first_look:
            self._is_first_look = False
            for run in live:
                if run.state == "triggered":
                    self._app.in_background(self._launch_if_forgotten(run))
        for finding in await watchdog.settle(store, live, convict=True):
            self._stop_remains(finding.run)
        if is_tick:
            self._next_tick, self.ticked_at = now + IDLE_TICK, now
            self._app.runner.keepers.reap()
        if live:
            self._next_tick = min(self._next_tick, now + TICK)
        self._app.runner.keepers.start_ahead()
        return self._next_tick - time.monotonic()

    async def _launch_if_forgotten(self, run: Run) -> None:
        """Start a run that was committed just before a crash, and that no keeper took."""
        now = clock.now()
        is_fresh = run.boot == now.boot and now.tick - run.triggered_tick < START_WITHIN
        # The environment of an `exec` died with its terminal, and ours is no stand-in for it.
        # A step is its driver's to launch.
        is_ours = run.action != EXEC and run.parent is None
        if is_fresh and is_ours and not keepers.observe(self._app.folder(run)).claimed:
            with suppress(KeyError, Refusal):  # Its action is gone: the judge will fail it.
                job = self._app.settings.catalogue.job(run.action, run.choices)
                await self._app.runner.launch(run, job)

    def _stop_remains(self, run: Run) -> None:
        if run.remains and run.number not in self._stopping:
            task = self._app.in_background(watchdog.stop_remains(self._app.store, run))
            self._stopping[run.number] = task
            task.add_done_callback(lambda _: self._stopping.pop(run.number))
