"""A job's usual duration and proof size, learnt from its latest successes."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import median

from actions.base.durations import MINUTE
from store.jobs import Job, Success
from store.runs import Run

WINDOW = 30
KNOWN_FROM = 3
WARNS_FROM = 5
FACTOR = 3
"""A run is unusual if it is this many times slower, or its proof this many times smaller."""


def with_norms(run: Run, job: Job, successes: Sequence[Success], *, warns: bool) -> Run:
    """Copy the job's usual duration and size onto a new run, so that the judge needs only the run.

    A proof that was too small never counts towards the usual size.
    """
    if len(successes) < KNOWN_FROM:
        return replace(run, usual_bytes=job.usual_bytes if warns else None)
    seconds = median(success.seconds for success in successes)
    usual = (each for each in successes if each.number > job.sizes_from and not is_small(each))
    sizes = [success.proof_bytes for success in usual if success.proof_bytes]
    size = round(median(sizes)) if len(sizes) >= WARNS_FROM else job.usual_bytes
    may_warn = warns and len(successes) >= WARNS_FROM
    return replace(
        run,
        usual_seconds=seconds,
        slow_after=max(MINUTE, FACTOR * seconds) if may_warn else None,
        usual_bytes=size if warns else None,
    )


def is_small(run: Run | Success) -> bool:
    return bool(run.proof_bytes and run.usual_bytes and FACTOR * run.proof_bytes < run.usual_bytes)
