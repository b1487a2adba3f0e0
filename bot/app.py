"""The settings, the store and the runner together: what every command works with."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from typing import Any, get_args

from actions.base import clock
from actions.catalogue.launch import Launch, Resumption
from actions.keeper import files
from actions.kinds.loading import thaw
from actions.ledger.context import LedgerContext
from actions.runs import lookup, output, recovery, service_lock
from actions.runs.folder import RunFolder, Spec
from actions.runs.runner import Runner
from bot.settings.model import Settings
from bot.texts.times import LocalTime
from store.database import Store, open_store
from store.ledger import Dispatch, Entry
from store.runs import Run, Sharing


class App:
    def __init__(self, settings: Settings, store: Store) -> None:
        self.settings = settings
        self.store = store
        self.runner = Runner(store, settings.limits)

    def adopt(self, settings: Settings) -> None:
        self.settings, self.runner.limits = settings, settings.limits

    @property
    def is_unserved(self) -> bool:
        """For the terminal: a bot is set up, and no service is there to send its alerts."""
        return bool(self.settings.telegram.token) and not service_lock.is_served(self.store.folder)

    def local_time(self) -> LocalTime:
        return LocalTime(clock.now().at, self.settings.zone)

    @property
    def ledger(self) -> LedgerContext:
        return LedgerContext(self.runner, self.settings.catalogue, self.settings.work)

    def word_dispatch(self, dispatch: Dispatch, entry: Entry) -> str:
        from bot.texts import nudges  # Late, like all of supervision.

        return nudges.dispatch(self.settings.work, self.settings.zone, dispatch, entry)

    async def named_run(self, word: str) -> Run:
        return await lookup.named_run(self.store.read, self.settings.catalogue, word)

    def folder(self, run: Run) -> RunFolder:
        return RunFolder.of(self.store.folder, run.number)

    def resumed(self, earlier: Run) -> Launch:
        spec = self.folder(earlier).read(files.SPEC, Spec)
        frozen = None
        with suppress(ValueError):
            frozen = thaw(spec.job).action if spec else None
        return self.settings.catalogue.resumed(earlier, frozen)

    def launch_of(self, run: Run, earlier: Run | None) -> Launch:
        """By today's settings, for a run whose launcher has gone and taken its environment."""
        launch = self.settings.catalogue.launch(run.action, run.choices)
        return replace(launch, resumes=Resumption.of(earlier)) if earlier else launch

    def shared_tail(self, run: Run) -> list[str]:
        is_shared = self.as_shared_now(run).share_output != "none"
        return output.tail(self.folder(run)) if is_shared else []

    def as_shared_now(self, run: Run) -> Run:
        """An owner who has seen a leak lowers `share_output`, and means earlier runs too."""
        if run.origin == "ledger" and run.request:  # A dispatch's output may echo the nudge.
            return replace(run, share_output="none")
        if (action := self.settings.catalogue.governing(run)) is None:
            return run
        sharing = min(run.share_output, action.share_output, key=get_args(Sharing).index)
        is_closed = sharing == "none" != run.share_output
        return replace(run, share_output=sharing, quote_withheld=run.quote_withheld or is_closed)

    def in_background(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        return self.runner.background.start(work)


@asynccontextmanager
async def open_app(settings: Settings) -> AsyncIterator[App]:
    async with open_store(settings.state_dir) as store:
        await recovery.take_up_the_latest(store)
        app = App(settings, store)
        yield app
        await app.runner.finish()
