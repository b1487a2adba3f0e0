"""The settings, the store and the runner together: what every command works with."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from typing import Any, get_args

from actions.base import clock, owner_paths
from actions.base.assertion import failing_assertion
from actions.base.refusal import Refusal
from actions.catalogue.catalogue import Catalogue
from actions.catalogue.launch import Launch
from actions.features import FEATURES
from actions.jobs import renames, schedules
from actions.jobs.survey import Watched
from actions.keeper import files
from actions.results import doubts, offered
from actions.runs import lookup, output, recovery, service_lock
from actions.runs.folder import RunFolder
from actions.runs.runner import Runner
from bot.settings import last_good, loading
from bot.settings.last_good import SettingsFault
from bot.settings.model import Settings
from bot.texts.times import LocalTime
from store import runs
from store.cause import Cause
from store.database import Store, has_rows, open_store
from store.errors import StoreError
from store.problems import Problem
from store.runs import Run, Sharing


class App:
    def __init__(
        self, settings: Settings, store: Store, fault: SettingsFault | None = None
    ) -> None:
        self.settings = settings
        self.store = store
        self.settings_fault = fault
        """Why a verb does not go by the settings file. A service notes its own in the store."""
        knows_the_actions = fault is None or fault.has_last_good
        self.runner = Runner(store, settings.limits, self._remake if knows_the_actions else None)
        self.reload: Callable[[], Awaitable[object]] = self._reload
        """Takes in the settings as they are now. The service has a way of its own."""
        self._followed: Settings | None = None

    def adopt(self, settings: Settings) -> None:
        self.settings, self.runner.limits = settings, settings.limits

    @property
    def is_unserved(self) -> bool:
        """For the terminal: a bot is set up, and no service is there to send its alerts."""
        has_a_bot = bool(self.settings.telegram.token or self.settings.front)
        has_a_bot |= service_lock.was_ever_served(self.store.folder)
        return has_a_bot and self.runner.queueing.is_unserved

    async def features(self) -> list[str]:
        """The names of the features that the settings, the store or the state folder call for."""
        called_for, db = self.settings.features, self.store.read
        return [
            each.name
            for each in FEATURES.values()
            if each.name in called_for or (each.table and await has_rows(db, each.table))
        ]

    def local_time(self) -> LocalTime:
        return LocalTime(clock.now().at, self.settings.zone)

    @property
    def watched(self) -> Watched:
        is_served = not self.runner.queueing.is_unserved
        return Watched(self.settings.actions, self.settings.schedules, is_served=is_served)

    async def upcoming(self) -> list[schedules.Upcoming]:
        return await schedules.upcoming(self.store.read, self.settings.schedules, clock.now().at)

    def is_urgent(self, problem: Problem) -> bool:
        if problem.subject.startswith("!"):
            return bool(problem.facts.get("is_urgent"))
        action = problem.subject.partition(" ")[0]
        return self.settings.actions.get(action, self.settings.defaults).urgent

    async def follow_renames(self) -> None:
        """Once for each version of the settings, before anything goes by its names."""
        may_be_half_saved = self.settings_fault and self.settings_fault.written is self.settings
        if (settings := self.settings) is not self._followed and not may_be_half_saved:
            is_the_service = self.runner.queueing.is_in_the_service
            await renames.follow(self.store, settings.catalogue, is_the_service=is_the_service)
            self._followed = settings

    async def named_run(self, word: str) -> Run:
        return await lookup.named_run(self.store.read, self.settings.catalogue, word)

    def folder(self, run: Run) -> RunFolder:
        return RunFolder.of(self.store.folder, run.number)

    async def catalogue_for(self, name: str) -> Catalogue:
        """With that action's choices as they are now."""
        catalogue = self.settings.catalogue
        if name in catalogue.actions and catalogue.actions[name].lists_its_choices:
            return await owner_paths.with_timeout(catalogue.listing, name)
        return catalogue

    def resumed(self, earlier: Run) -> Launch:
        frozen = offered.frozen_launch(self.folder(earlier))
        catalogue, on = self.settings.catalogue, frozen and frozen.on_branch
        launch = catalogue.resumed(earlier, frozen.action if frozen else None)
        return offered.aimed(catalogue, launch, on) if on else launch

    async def _remake(self, run: Run) -> Launch:
        """By today's settings, for a run that has waited, or whose launcher has gone."""
        await self.reload()
        await self.follow_renames()
        run = await runs.by_number(self.store.read, run.number) or run
        try:
            catalogue = await self.catalogue_for(run.action)
            launch = catalogue.unguarded_launch(run.action, run.choices)
        except (KeyError, Refusal) as error:
            what = "action is" if isinstance(error, KeyError) else "choices are"
            return self._that_fails(run, f"its {what} no longer in the settings")
        if doubt := await doubts.raised_since_it_was_asked(self.store, run):
            return self._that_fails(run, doubt)
        if (self.folder(run).path / files.SPEC).exists():
            return replace(launch, is_frozen=True)
        earlier = await runs.resumed_by(self.store.read, run)
        return launch.resuming(earlier) if earlier else launch

    def _that_fails(self, run: Run, why: str) -> Launch:
        return Launch(name=run.action, action=self.settings.defaults, launch_error=why)

    async def _reload(self) -> None:
        if file := self.settings.file:
            with suppress(loading.SettingsError, owner_paths.NoAnswer):  # The last good ones stay.
                self.adopt((await owner_paths.with_timeout(last_good.load, file)).settings)

    def shared_tail(self, run: Run) -> list[str]:
        if self.as_shared_now(run).share_output == "none":
            return []
        printed = output.of_the_proof(self.folder(run)) if run.cause == Cause.NO_PROOF else ""
        return failing_assertion(printed) or output.tail(self.folder(run))

    def as_shared_now(self, run: Run) -> Run:
        """An owner who has seen a leak lowers `share_output`, and means earlier runs too."""
        if run.carries_a_message:  # Its output may echo that message.
            return replace(run, share_output="none")
        if (action := self.settings.catalogue.governing(run)) is None:
            return run
        sharing = min(run.share_output, action.share_output, key=get_args(Sharing).index)
        is_closed = sharing == "none" != run.share_output
        return replace(run, share_output=sharing, quote_withheld=run.quote_withheld or is_closed)

    def in_background(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        return self.runner.background.start(work)


@asynccontextmanager
async def open_app(settings: Settings, fault: SettingsFault | None = None) -> AsyncIterator[App]:
    async with open_store(settings.state_dir) as store:
        await recovery.recover(store, settings.catalogue.taken_names)
        app = App(settings, store, fault)
        with suppress(StoreError):  # A verb that only looks must answer on a full disk too.
            await app.follow_renames()
        yield app
        await app.runner.finish()
