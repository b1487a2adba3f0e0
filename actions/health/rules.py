"""A job's health: a pure function of its recent results, its schedule and the time."""

from dataclasses import replace
from itertools import pairwise

from actions.base.durations import DAY
from store.jobs import FAILED, PASSED, Health, Job
from store.runs import Run

WRONG: tuple[Health, ...] = ("failing", "late", "flapping")
"""The worst first."""
WINDOW = 10
FLAPS_FROM = 4
"""Changes within the window."""
STEADY_AFTER = 5
COUNTS_FOR = DAY
"""A failure of a job that only ever starts by hand."""


def health_of(job: Job, now: float) -> Health:
    if job.late_at is not None and now >= job.late_at:
        return "late"
    if has_lapsed(job, now):
        return "ok" if job.last_success_at else "new"
    return _by_its_results(job)


def since(job: Job, now: float) -> float | None:
    if health_of(job, now) == "late":
        return job.late_at
    return job.last_success_at if has_lapsed(job, now) else job.since


def has_lapsed(job: Job, now: float) -> bool:
    """Its trouble no longer counts. That of a recurring job counts until it is over."""
    if job.recurs or _by_its_results(job) not in WRONG:
        return False
    return job.is_dismissed or now - (job.last_result_at or now) > COUNTS_FOR


def after(job: Job, run: Run) -> Job:
    """With a run that has just ended. A cancel says nothing of the job's health."""
    if run.state == "cancelled":
        return replace(job, cancelled=job.cancelled + 1)
    at = run.completed_at or run.triggered_at
    if has_lapsed(job, at):
        job = replace(job, results="", is_flapping=False, failures=0, told="ok")
        job = replace(job, incident_failures=0, incident_since=None)
    has_failed = run.state == "failed"
    results = (job.results + (FAILED if has_failed else PASSED))[-WINDOW:]
    is_steady = results.endswith(results[-1] * STEADY_AFTER)
    later = replace(
        job,
        results=results,
        is_flapping=not is_steady and (job.is_flapping or changes(results) >= FLAPS_FROM),
        is_dismissed=False,
        last_result_run=run.number,
        last_result_at=at,
        last_origin=run.origin,
        last_duration=max(0, at - (run.started_at or at)),
    )
    if has_failed:
        later = replace(
            later,
            failed=job.failed + 1,
            failures=job.failures + 1,
            last_reason=run.own_reason,
            incident_failures=job.incident_failures + 1,
            incident_since=job.incident_since or at,
        )
    else:
        later = replace(later, completed=job.completed + 1, failures=0, last_success_at=at)
    return later if _by_its_results(later) == _by_its_results(job) else replace(later, since=at)


def changes(results: str) -> int:
    return sum(one != following for one, following in pairwise(results))


def _by_its_results(job: Job) -> Health:
    if job.is_flapping:
        return "flapping"
    return "failing" if job.failures else "ok" if job.results else "new"
