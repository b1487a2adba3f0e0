"""The figures that Prometheus gets. They read no run that has ended, so history costs nothing."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from actions import overview
from actions.base import clock
from actions.fleet import view
from actions.jobs import listing
from actions.jobs.lateness import Watched
from actions.runs import reconciler
from store import fleet, jobs, marks, runs
from store.database import Store
from store.jobs import Job, PrunedLine


@dataclass(frozen=True, slots=True)
class Figures:
    healthy: dict[str, bool]
    last_success_at: dict[str, float]
    last_duration: dict[str, float]
    totals: dict[str, Counter[str]]
    """These four go by a job's name."""
    online: dict[str, bool]
    """By a machine's name."""
    runs_going: int
    runs_waiting: int
    messages_waiting: int
    last_good_poll: float | None
    """0 if there has been none, and None on a fleet's machine, which never polls."""
    entries_open: int
    entries_stalled: int


async def gather(
    store: Store, watched: Watched, silent_after: float | None, messages_waiting: int, polls: bool
) -> Figures:
    """A new action may for a time have a cron line's name. They are then counted as one.

    A hub gives its `silent_after`. A job that was well on a machine now out of reach has no health.
    """
    db, now = store.read, clock.now().at
    findings = await reconciler.reconcile(store, await runs.live(db), mark_failed=False)
    problems = await overview.problems(store, watched, findings)
    # Without next times, which are slow to find, or one-offs, whose name is a run's id.
    statuses = await listing.statuses(db, watched.actions, (), problems, now)
    listed = [status for status in statuses if status.job.kind != "one-off"]
    online, theirs = {}, []
    if silent_after:
        listed += [s for s in await view.jobs(db, now, silent_after) if s.job.kind != "one-off"]
        states = {m.name: view.state_of(m, now, silent_after) for m in await fleet.machines(db)}
        online = {name: state == "online" for name, state in states.items() if state != "invited"}
        theirs = [run.stage for run in (await view.of(db, now, silent_after)).runs]
    unknown = {status.name for status in listed if status.last_seen_at and not status.is_wrong}
    known = sorted((status.job for status in listed), key=lambda job: job.last_result_at or 0)
    wrong = {status.name for status in listed if status.is_wrong}
    open_runs = [run for run in await runs.still_open(db) if not run.is_a_drill]
    waiting = sum(run.waiting_for is not None for run in open_runs)
    entries = await overview.standings(db)
    return Figures(
        healthy={job.name: job.name not in wrong for job in known if job.name not in unknown},
        last_success_at={job.name: job.last_success_at for job in known if job.last_success_at},
        last_duration={j.name: j.last_duration for j in known if j.last_duration is not None},
        totals=_totals(known, await jobs.pruned_lines(db)),
        runs_going=len(open_runs) - waiting + theirs.count("running"),
        runs_waiting=waiting + theirs.count("waiting"),
        online=online,
        messages_waiting=messages_waiting,
        last_good_poll=(await marks.get(db, *marks.LAST_GOOD_POLL) or 0) if polls else None,
        entries_open=len(entries),
        entries_stalled=sum(entry.stall is not None for entry in entries),
    )


def _totals(known: Sequence[Job], pruned: Sequence[PrunedLine]) -> dict[str, Counter[str]]:
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    counted: list[Job | PrunedLine] = [*known, *pruned]
    for one in counted:
        totals[one.name].update(completed=one.completed, failed=one.failed, cancelled=one.cancelled)
    return dict(totals)
