"""What is usual for a job, learnt from its latest successes, and what counts as unusual."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import median

from actions.base.durations import MINUTE
from store.jobs import Success
from store.runs import Run

WINDOW = 30
KNOWN_FROM = 3
WARNS_FROM = 5
FACTOR = 3
"""Unusual is this many times as slow, or as small."""


def frozen_on(run: Run, successes: Sequence[Success], *, warns: bool) -> Run:
    """So that the judge needs nothing but the run."""
    if len(successes) < KNOWN_FROM:
        return run
    seconds = median(success.seconds for success in successes)
    sizes = [success.proof_bytes for success in successes if success.proof_bytes]
    may_warn = warns and len(successes) >= WARNS_FROM
    return replace(
        run,
        usual_seconds=seconds,
        slow_after=max(MINUTE, FACTOR * seconds) if may_warn else None,
        usual_bytes=round(median(sizes)) if warns and len(sizes) >= WARNS_FROM else None,
    )


def is_small(run: Run | Success) -> bool:
    return bool(run.proof_bytes and run.usual_bytes and FACTOR * run.proof_bytes < run.usual_bytes)
