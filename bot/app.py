"""The settings, the store and the runner together: what every command works with."""

import asyncio
import logging
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from typing import Any

from actions import clock, health, output
from actions.folder import RunFolder
from actions.runner import Runner
from bot.settings import Settings
from bot.texts.times import Viewpoint
from store.database import Store, open_store
from store.runs import Run

log = logging.getLogger(__name__)


class App:
    def __init__(self, settings: Settings, store: Store) -> None:
        self.settings = settings
        self.store = store
        self.runner = Runner(store, settings.limits)
        self.errands: set[asyncio.Task[None]] = set()

    def adopt(self, settings: Settings) -> None:
        self.settings, self.runner.limits = settings, settings.limits

    @property
    def is_unserved(self) -> bool:
        """For the terminal: a bot is set up, and no service is there to send its alerts."""
        return bool(self.settings.telegram.token) and not health.is_served(self.store.folder)

    def viewpoint(self) -> Viewpoint:
        return Viewpoint(clock.now().at, self.settings.zone)

    def folder(self, run: Run) -> RunFolder:
        return RunFolder.of(self.store.folder, run.number)

    def shared_tail(self, run: Run) -> list[str]:
        return [] if run.share_output == "none" else output.tail(self.folder(run))

    def in_background(self, errand: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Only for work whose intent is already stored, so that the judge notices if it is lost."""
        task = asyncio.create_task(errand)
        self.errands.add(task)
        task.add_done_callback(self._errand_done)
        return task

    def _errand_done(self, task: asyncio.Task[None]) -> None:
        self.errands.discard(task)
        if not task.cancelled() and task.exception():
            log.error("A background step failed", exc_info=task.exception())


@asynccontextmanager
async def open_app(settings: Settings) -> AsyncIterator[App]:
    async with open_store(settings.state_dir) as store:
        yield App(settings, store)
