"""The settings, the store and the runner together: what every command works with."""

import asyncio
import re
import sys
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any, get_args

from actions import features, overview
from actions.base import clock, owner_paths
from actions.base.assertion import failing_assertion
from actions.base.durations import DAY
from actions.base.refusal import Refusal
from actions.catalogue.catalogue import Catalogue
from actions.catalogue.launch import Launch
from actions.features import FEATURES
from actions.health import mutes
from actions.jobs import listing, renames, schedules
from actions.jobs.lateness import Watched
from actions.jobs.listing import JobStatus
from actions.keeper import files
from actions.problems import faults
from actions.problems.faults import SETTINGS
from actions.results import offered
from actions.runs import lookup, output, reconciler, recovery, service_lock
from actions.runs.folder import RunFolder
from actions.runs.runner import Runner
from bot.settings import last_good, loading
from bot.settings.last_good import SettingsFault
from bot.settings.model import Settings
from bot.texts.message import Line
from bot.texts.overview import MOST_COUNTED, Overview, Section
from bot.texts.times import LocalTime
from store import jobs, runs
from store.cause import Cause
from store.database import Store, has_rows, open_store
from store.errors import StoreError
from store.problems import Problem
from store.runs import Run, Sharing

_SEARCHED = 3
"""Of the latest runs, for one that is no step. A pipeline ends right after its last."""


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
        return has_a_bot and not service_lock.is_served(self.store.folder)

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

    async def views(self) -> list["View"]:
        return [part.VIEW(self) for part in features.parts("bot", "views", await self.features())]

    async def sections(self) -> list[Section]:
        return [await view.section() for view in await self.views()]

    async def overview(self) -> Overview:
        """True with the service down too, since results that wait are taken in first."""
        db, now, sections = self.store.read, clock.now().at, await self.sections()
        findings = await reconciler.reconcile(self.store, await runs.live(db), mark_failed=False)
        theirs = [problem for section in sections for problem in section.problems]
        found = await overview.problems(self.store, self.watched, findings, theirs)
        upcoming, found = await self.upcoming(), self._with_the_settings_fault(found)
        ended = await runs.latest_ended(db, _SEARCHED)
        return Overview(
            at=now,
            open=[f for f in findings if f.run.is_open and not f.run.is_a_drill],
            jobs=await listing.statuses(db, self.settings.actions, upcoming, found, now),
            newly_failed=[finding.run for finding in findings if finding.newly_failed],
            failed_count=await runs.count_ended(db, "failed", now - DAY, MOST_COUNTED),
            upcoming=upcoming,
            problems=found,
            latest=next((run for run in ended if not run.parent), None),
            is_muted=bool((await mutes.read(db)).until(mutes.EVERYTHING, now)),
            sections=sections,
        )

    async def upcoming(self) -> list[schedules.Upcoming]:
        return await schedules.upcoming(self.store.read, self.settings.schedules, clock.now().at)

    def _with_the_settings_fault(self, found: list[Problem]) -> list[Problem]:
        """With no service, the file may have been broken or fixed since one last looked."""
        if not (self.settings_fault or self.runner.queueing.is_unserved):
            return found
        noted = next((p for p in found if (p.name, p.key) == (SETTINGS, "")), None)
        rest = [each for each in found if each is not noted]
        if self.settings_fault:
            return [
                faults.fault(
                    SETTINGS, self.settings_fault.problem, (noted or self.settings_fault).since
                ),
                *rest,
            ]
        return rest

    def is_urgent(self, problem: Problem) -> bool:
        if problem.subject.startswith("!"):
            return bool(problem.facts.get("is_urgent"))
        action = problem.subject.partition(" ")[0]
        return self.settings.actions.get(action, self.settings.defaults).urgent

    async def mutes_by_name(self) -> dict[str, float]:
        """The ends of those that hold, by what the operator calls each."""
        found = {}
        for target, end in (await mutes.read(self.store.read)).ends(clock.now().at).items():
            if target == mutes.EVERYTHING or target.partition(" ")[0] in self.settings.actions:
                found[target] = end
            elif job := await jobs.get(self.store.read, target):
                found[job.name] = end
        return found

    async def explained(self, refusal: Refusal) -> Refusal:
        for part in features.parts("bot", "views", self.settings.features):
            refusal = await part.VIEW(self).explain(refusal)
        return refusal

    async def jobs_everywhere(
        self, most: int = sys.maxsize
    ) -> tuple[list[JobStatus], Counter[str]]:
        """With the first `most` of each feature's, and a count of the rest. The wrong are first."""
        known, rest = await self.jobs(), Counter[str]()
        for view in await self.views():
            theirs, more = await view.jobs(most)
            known, rest = [*known, *theirs], rest + more
        return sorted(known, key=lambda status: not status.is_wrong), rest

    async def jobs(self) -> list[JobStatus]:
        """True with the service down too, since results that wait are taken in first."""
        db, now = self.store.read, clock.now().at
        findings = await reconciler.reconcile(self.store, await runs.live(db), mark_failed=False)
        found = await overview.problems(self.store, self.watched, findings)
        return await listing.statuses(db, self.settings.actions, await self.upcoming(), found, now)

    async def run_or_name(self, words: Sequence[str]) -> Run | str:
        """The run that an id, an action or a job means, or the name of one that has none."""
        try:
            if len(words) == 1:
                return await lookup.run_or_action(self.store.read, self.settings.catalogue, *words)
        except Refusal:
            if re.search(r"(^|-)\d+$", words[0]):  # It was meant as a run's id.
                raise
        if words[1:] and words[0].lower() not in map(str.lower, self.settings.actions):
            raise Refusal("Unexpected word", "A run or a line takes one word at most.", words[1])
        status, *_ = listing.named(await self.jobs(), words)
        return await lookup.of_a_job(self.store.read, status.job) or status.name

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
            gone = f"its {what} no longer in the settings"
            return Launch(name=run.action, action=self.settings.defaults, launch_error=gone)
        if (self.folder(run).path / files.SPEC).exists():
            return replace(launch, is_frozen=True)
        earlier = await runs.resumed_by(self.store.read, run)
        return launch.resuming(earlier) if earlier else launch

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


@dataclass(frozen=True, slots=True)
class Examined:
    """What a feature has found in a `check`."""

    note: Line | None = None
    alerts: Sequence[str] = ()
    """The texts of those that the check has raised."""
    found_failure: bool = False


class View:
    """What a feature adds to the core's commands. `VIEW` in `bot/NAME/views.py` is a subclass."""

    def __init__(self, app: App) -> None:
        self.app = app

    async def section(self) -> Section:
        return Section()

    async def record(self, verb: str, shared: bool) -> dict[str, Any]:
        """Its fields in the JSON of `status` or `check`. With `shared`, they are for a hub."""
        return {}

    async def refresh(self) -> None:
        """Look at the outside world before the terminal shows it, since no service may have."""

    async def examine(self, mark_failed: bool) -> Examined:
        return Examined()

    async def jobs(self, most: int) -> tuple[list[JobStatus], Counter[str]]:
        """Its first jobs, what is wrong first, and how many others there are in each state."""
        return [], Counter()

    async def actions(self) -> tuple[list[str], int]:
        """The names that it adds to the choices of `/run`, and how many more it has."""
        return [], 0

    async def explain(self, refusal: Refusal) -> Refusal:
        """Give a refusal a better remedy, if it knows one."""
        return refusal


@asynccontextmanager
async def open_app(settings: Settings, fault: SettingsFault | None = None) -> AsyncIterator[App]:
    async with open_store(settings.state_dir) as store:
        await recovery.recover(store, settings.catalogue.taken_names)
        app = App(settings, store, fault)
        with suppress(StoreError):  # A verb that only looks must answer on a full disk too.
            await app.follow_renames()
        yield app
        await app.runner.finish()
