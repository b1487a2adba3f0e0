"""What is usual for a job, learnt from its latest successes, and what counts as unusual."""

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
"""Unusual is this many times as slow, or as small."""


def frozen_on(run: Run, job: Job, successes: Sequence[Success], *, warns: bool) -> Run:
    """So that the judge needs nothing but the run. A small size never becomes the usual one."""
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
