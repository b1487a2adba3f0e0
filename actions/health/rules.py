"""Derives a job's health from its recent results. Pure: the time is an argument."""

from dataclasses import replace
from itertools import pairwise

from actions.base.durations import DAY
from store.jobs import FAILED, PASSED, Health, Job
from store.runs import Run

WRONG: tuple[Health, ...] = ("failing", "late", "flapping")
"""The unhealthy states, the worst first."""
WINDOW = 10
FLAPS_FROM = 4
"""A job flaps from this many changes between pass and fail within the window."""
STEADY_AFTER = 5
COUNTS_FOR = DAY
"""How long a failure counts, for a job that only ever starts by hand."""


def has_lapsed(job: Job, now: float) -> bool:
    """Whether a job's failure was dismissed or has expired. A recurring job's never expires."""
    is_old = not job.recurs and now - (job.last_result_at or now) > COUNTS_FOR
    return by_results(job) in WRONG and (job.is_dismissed or is_old)


def after(job: Job, run: Run) -> Job:
    """Return the job updated with a run that has ended. A cancel says nothing of its health."""
    at = run.completed_at or run.triggered_at
    is_a_result = run.state != "cancelled" or run.was_skipped
    job = replace(job, covered_at=max(job.covered_at, at if is_a_result else run.triggered_at))
    if run.state == "cancelled":
        return replace(job, cancelled=job.cancelled + 1)
    if has_lapsed(job, at):
        job = replace(job, results="", is_flapping=False, failures=0)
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
        last_cautions=run.passed_with,
        last_duration=max(0, at - (run.started_at or at)),
    )
    if has_failed:
        later = replace(
            later,
            failed=job.failed + 1,
            failures=job.failures + 1,
            last_reason=run.told_reason,
            incident_failures=job.incident_failures + 1,
            incident_since=job.incident_since or at,
        )
    else:
        later = replace(later, completed=job.completed + 1, failures=0, last_success_at=at)
    if by_results(later) == "ok":
        later = replace(later, incident_failures=0, incident_since=None)
    return later if by_results(later) == by_results(job) else replace(later, since=at)


def changes(results: str) -> int:
    return sum(one != following for one, following in pairwise(results))


def by_results(job: Job) -> Health:
    if job.is_flapping:
        return "flapping"
    return "failing" if job.failures else "ok" if job.results else "new"
