"""Gathers how things stand, for status, check and jobs: what the core knows, and each feature."""

import re
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from actions import features, overview
from actions.base import clock
from actions.base.durations import DAY
from actions.base.refusal import Refusal
from actions.health import mutes
from actions.jobs import listing
from actions.jobs.listing import JobStatus
from actions.problems import faults
from actions.problems.faults import SETTINGS
from actions.runs import lookup, reconciler
from bot.app import App
from bot.texts.message import Line
from bot.texts.overview import MOST_COUNTED, Overview, Section
from store import jobs, runs
from store.problems import Problem
from store.runs import Run

_SEARCHED = 3
"""Of the latest runs, for one that is no step. A pipeline ends right after its last."""


@dataclass(frozen=True, slots=True)
class Examined:
    """What a feature has found in a `check`."""

    alerts: Sequence[str] = ()
    """The texts of those that the check has raised."""
    found_failure: bool = False


@dataclass(frozen=True, slots=True)
class Gauge:
    """A metric, named without its prefix. With a mapping, it has a sample for each `name`."""

    name: str
    meaning: str
    value: float | Mapping[str, float]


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

    async def line_of_a_check(self, alerts: int) -> Line | None:
        """How its part stands now, after a check in which the features raised this many alerts."""
        return None

    async def jobs(self, most: int) -> tuple[list[JobStatus], Counter[str]]:
        """Its first jobs, what is wrong first, and how many others there are in each state."""
        return [], Counter()

    async def actions(self) -> tuple[list[str], int]:
        """The names that it adds to the choices of `/run`, and how many more it has."""
        return [], 0

    async def gauges(self) -> list[Gauge]:
        """Its own metrics. Its jobs and its section's runs are counted with the core's."""
        return []

    async def explain(self, refusal: Refusal) -> Refusal:
        """Give a refusal a better remedy, if it knows one."""
        return refusal


async def views_of(app: App) -> list[View]:
    return [part.VIEW(app) for part in features.parts("bot", "views", await app.features())]


async def sections_of(app: App) -> list[Section]:
    return [await view.section() for view in await views_of(app)]


async def lines_of_a_check(app: App, alerts: int) -> list[Line | None]:
    return [await view.line_of_a_check(alerts) for view in await views_of(app)]


async def overview_of(app: App) -> Overview:
    """True with the service down too, since results that wait are taken in first."""
    db, now, sections = app.store.read, clock.now().at, await sections_of(app)
    findings = await reconciler.reconcile(app.store, await runs.live(db), mark_failed=False)
    theirs = [problem for section in sections for problem in section.problems]
    found = await overview.problems(app.store, app.watched, findings, theirs)
    upcoming, found = await app.upcoming(), _with_the_settings_fault(app, found)
    ended = await runs.latest_ended(db, _SEARCHED)
    return Overview(
        at=now,
        open=[f for f in findings if f.run.is_open and not f.run.is_a_drill],
        jobs=await listing.statuses(db, app.settings.actions, upcoming, found, now),
        newly_failed=[finding.run for finding in findings if finding.newly_failed],
        failed_count=await runs.count_ended(db, "failed", now - DAY, MOST_COUNTED),
        upcoming=upcoming,
        problems=found,
        latest=next((run for run in ended if not run.parent), None),
        is_muted=bool((await mutes.read(db)).until(mutes.EVERYTHING, now)),
        sections=sections,
    )


def _with_the_settings_fault(app: App, found: list[Problem]) -> list[Problem]:
    """With no service, the file may have been broken or fixed since one last looked."""
    if not (app.settings_fault or app.runner.queueing.is_unserved):
        return found
    noted = next((p for p in found if (p.name, p.key) == (SETTINGS, "")), None)
    rest = [each for each in found if each is not noted]
    if fault := app.settings_fault:
        return [faults.fault(SETTINGS, fault.problem, (noted or fault).since), *rest]
    return rest


async def jobs_of(app: App, *, with_next_times: bool = True) -> list[JobStatus]:
    """True with the service down too, since results that wait are taken in first."""
    db, now = app.store.read, clock.now().at
    findings = await reconciler.reconcile(app.store, await runs.live(db), mark_failed=False)
    found = await overview.problems(app.store, app.watched, findings)
    upcoming = await app.upcoming() if with_next_times else []  # They are slow to find.
    return await listing.statuses(db, app.settings.actions, upcoming, found, now)


async def jobs_everywhere(
    app: App, most: int = sys.maxsize
) -> tuple[list[JobStatus], Counter[str]]:
    """With the first `most` of each feature's, and a count of the rest. The wrong are first."""
    known, rest = await jobs_of(app), Counter[str]()
    for view in await views_of(app):
        theirs, more = await view.jobs(most)
        known, rest = [*known, *theirs], rest + more
    return sorted(known, key=lambda status: not status.is_wrong), rest


async def run_or_name(app: App, words: Sequence[str]) -> Run | str:
    """The run that an id, an action or a job means, or the name of one that has none."""
    try:
        if len(words) == 1:
            return await lookup.run_or_action(app.store.read, app.settings.catalogue, *words)
    except Refusal:
        if re.search(r"(^|-)\d+$", words[0]):  # It was meant as a run's id.
            raise
    if words[1:] and words[0].lower() not in map(str.lower, app.settings.actions):
        raise Refusal("Unexpected word", "A run or a line takes one word at most.", words[1])
    status, *_ = listing.named(await jobs_of(app), words)
    return await lookup.of_a_job(app.store.read, status.job) or status.name


async def mutes_by_name(app: App) -> dict[str, float]:
    """The ends of those that hold, by what the operator calls each."""
    found = {}
    for target, end in (await mutes.read(app.store.read)).ends(clock.now().at).items():
        if target == mutes.EVERYTHING or target.partition(" ")[0] in app.settings.actions:
            found[target] = end
        elif job := await jobs.get(app.store.read, target):
            found[job.name] = end
    return found


async def explained(app: App, refusal: Refusal) -> Refusal:
    for part in features.parts("bot", "views", app.settings.features):
        refusal = await part.VIEW(app).explain(refusal)
    return refusal
