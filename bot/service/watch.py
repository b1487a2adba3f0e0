"""The service's judging: at once for a run whose keeper wakes it, and for all on a slow tick."""

import asyncio
import time
from contextlib import suppress

from actions.base import clock
from actions.base.partly_failed import PartlyFailed
from actions.base.refusal import Refusal
from actions.catalogue.launch import EXEC, Launch
from actions.runs import launcher, reconciler
from actions.runs.judge import START_WITHIN
from actions.runs.reconciler import Finding
from bot.app import App
from store import runs
from store.runs import Run

TICK = 1.0
IDLE_TICK = 15.0
"""With no open run. Whoever opens one wakes the service, and so does its keeper."""


class Watch:
    def __init__(self, app: App) -> None:
        self._app = app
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
            live = await runs.live(store.read)
            self._errors = {
                r.number: self._errors[r.number] for r in live if r.number in self._errors
            }
        else:
            live = [run for hint in hints if (run := await runs.by_number(store.read, int(hint)))]
        for run in live:
            is_forgotten = self._is_first_look and run.state == "triggered"
            if is_forgotten or (run.waiting_for and not runner.will_launch(run)):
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
            runner.launcher.start_ahead()
        rest = self._next_tick - time.monotonic()
        for error in self._errors.values():
            raise PartlyFailed(error, rest)
        return rest

    async def _take_over(self, run: Run) -> None:
        """Launch a run that waits, or that was committed just before a crash."""
        app, now = self._app, clock.now()
        is_fresh = run.boot == now.boot and now.tick - run.triggered_tick < START_WITHIN
        # The environment of an `exec` died with its terminal, and ours is no stand-in for it.
        # A step is its driver's to launch.
        is_ours = run.action != EXEC and run.parent is None
        if is_ours and (is_fresh or run.waiting_for):
            earlier = await runs.resumed_by(app.store.read, run)
            try:
                launch = app.launch_of(run, earlier)
            except (KeyError, Refusal):
                launch_error = "its action is no longer in the settings"
                launch = Launch(
                    name=run.action, action=app.settings.defaults, launch_error=launch_error
                )
            if not launcher.observe(app.folder(run)).claimed:
                await app.runner.launch_soon(run, launch)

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
