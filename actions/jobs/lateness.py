"""From when a job is late, and what keeps it from its due time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from actions.base import clock
from actions.catalogue.action import Action
from actions.health.pauses import Pauses
from actions.jobs import schedules
from actions.jobs.timetable import NEVER, Rule
from actions.problems.rules import Overdue
from actions.runs.admission import ITS_SHARE
from store import jobs, runs
from store.database import Reader
from store.jobs import PASSED, Job
from store.runs import ITS_PAUSE, ITS_RETRY, Run

USUAL_UP_TO = 2
"""Times its usual length, for a run that is in the way of a due time."""


@dataclass(frozen=True, slots=True)
class Watched:
    """What the settings say of the jobs, and whether a service is there to start them."""

    actions: Mapping[str, Action]
    rules: Mapping[str, Rule]
    is_served: bool = True
    awake_since: float = NEVER
    """Known only to the service."""


def owed(job: Job, watched: Watched, held: Pauses, unattended: float | None) -> Overdue | None:
    """Its first due time that has had no run. `unattended` is one that no service has seen to."""
    if job.is_a_line and job.due_at and job.late_at:
        rings_from = watched.awake_since + job.late_at - job.due_at
        return Overdue(job.due_at, job.late_at, rings_from, job.not_run)
    if job.is_a_line or not (due_at := job.owed_since or unattended):
        return None
    grace, rule = watched.actions[job.action].grace, watched.rules.get(job.action)
    first, why = (job.due_at, job.not_run) if job.owed_since else (unattended, schedules.MISSED)
    is_made_up_for = (first or 0) <= job.covered_at  # The times after it are still owed.
    if rule and (is_made_up_for or not job.owed_since):
        due_at = rule.after(job.covered_at) if is_made_up_for else due_at
        while end := held.until(job.action, due_at):
            due_at = rule.after(end) if end < NEVER else NEVER
        due_at = min(due_at, job.owed_since or NEVER)
    late_at = due_at + grace
    while end := held.until(job.action, late_at):  # Its grace begins anew after a pause.
        late_at = end + grace
    return Overdue(due_at, late_at, watched.awake_since + grace, why)


def own_run(job: Job, going: Sequence[Run]) -> Run | None:
    """The oldest that runs, or else the first that waits."""
    own = (run for run in going if run.job_key == job.key and not run.parent)
    return min(own, key=lambda run: (bool(run.waiting_for), run.number), default=None)


async def behind(
    db: Reader, overdue: Overdue, own: Run, going: Sequence[Run], watched: Watched, now: float
) -> Overdue:
    """With the run in its way, which makes nothing late for as long as its length is usual."""
    by_number, first = {run.number: run for run in going}, own
    while first.waiting_for and first.behind in by_number:
        first = by_number[first.behind or 0]
    holders, ends = [first], [0.0]
    if first.waiting_for in (ITS_RETRY, ITS_PAUSE):
        holders, ends = [], [first.triggered_at]
    elif first.waiting_for:  # For a place, or its turn has only just come.
        holders = [run for run in going if not run.waiting_for]
        if is_for_its_share := first.waiting_for == ITS_SHARE:
            holders = [run for run in holders if run.action == first.action]
        if watched.is_served and not (is_for_its_share and holders):
            ends = [await runs.last_end(db)]  # The queue still moves.
    ends += [await _usual_end(db, run, own, now) for run in holders]
    late_at = max(overdue.late_at, max(ends) + watched.actions[own.action].grace)
    why = f"waits for {own.waiting_for}" if own.waiting_for else "is still running"
    in_its_way = next(iter(holders), first)
    return replace(overdue, late_at=late_at, why=f"{own.run_id} {why}", in_its_way=in_its_way)


async def _usual_end(db: Reader, holder: Run, own: Run, now: float) -> float:
    """A step goes by its pipeline. Until a job has a usual length, its last pass will do."""
    run = await runs.root_of(db, holder)
    usual, is_of_its_round = run.usual_seconds, run.action == own.action and own.waiting_for
    if usual is None and (job := await jobs.get(db, run.job_key or "")):
        usual = job.last_duration if job.results.endswith(PASSED) else None
    allowed = USUAL_UP_TO * usual if usual else run.timeout_seconds if is_of_its_round else None
    moment = clock.now()  # By the ticks, since a sleep adds nothing to its length.
    began_at = moment.at - (moment.tick - run.triggered_tick) if run.started_at else now
    return began_at + (allowed or 0)
