"""The figures for Prometheus. No run that has ended is read, so a long history costs nothing."""

import sys
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from actions import features
from bot.app import App
from bot.delivery import owed
from bot.views import Gauge, View, jobs_of
from store import jobs, marks, runs
from store.jobs import Job, PrunedLine


@dataclass(frozen=True, slots=True)
class Figures:
    healthy: dict[str, bool]
    last_success_at: dict[str, float]
    last_duration: dict[str, float]
    totals: dict[str, Counter[str]]
    """These four go by a job's name."""
    runs_going: int
    runs_waiting: int
    messages_waiting: int
    last_good_poll: float | None
    """0 if there has been none, and None if the service does not poll Telegram."""
    of_features: list[Gauge]


async def figures(app: App) -> Figures:
    """Measure now. An action and a cron line of the same name are counted as one job.

    A job that was healthy on a machine which is now out of reach has no health.
    """
    db, everywhere = app.store.read, await jobs_of(app, with_next_times=False)
    stages, gauges = Counter[str](), []
    for part in features.parts("bot", "views"):  # Those not in use too, so that a gauge reads 0.
        view: View = part.VIEW(app)
        theirs, _ = await view.jobs(sys.maxsize)
        everywhere += theirs
        stages.update(run.stage for run in (await view.section()).runs)
        gauges += await view.gauges()
    # A one-off's name is a run's id, so each would be a new time series.
    listed = [status for status in everywhere if status.job.kind != "one-off"]
    unknown = {status.name for status in listed if status.last_seen_at and not status.is_wrong}
    known = sorted((status.job for status in listed), key=lambda job: job.last_result_at or 0)
    wrong = {status.name for status in listed if status.is_wrong}
    open_runs = [run for run in await runs.still_open(db) if not run.is_a_drill]
    waiting = sum(run.waiting_for is not None for run in open_runs)
    last_good_poll = await marks.get(db, *marks.LAST_GOOD_POLL) or 0
    return Figures(
        healthy={job.name: job.name not in wrong for job in known if job.name not in unknown},
        last_success_at={job.name: job.last_success_at for job in known if job.last_success_at},
        last_duration={j.name: j.last_duration for j in known if j.last_duration is not None},
        totals=_totals(known, await jobs.pruned_lines(db)),
        runs_going=len(open_runs) - waiting + stages["running"],
        runs_waiting=waiting + stages["waiting"],
        messages_waiting=await owed.count_waiting(app.store),
        last_good_poll=None if app.settings.front else last_good_poll,
        of_features=gauges,
    )


def _totals(known: Sequence[Job], pruned: Sequence[PrunedLine]) -> dict[str, Counter[str]]:
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    counted: list[Job | PrunedLine] = [*known, *pruned]
    for one in counted:
        totals[one.name].update(completed=one.completed, failed=one.failed, cancelled=one.cancelled)
    return dict(totals)
