"""A job's history: its all-time counts, and what its latest runs say of how long it takes."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median, quantiles
from typing import Literal

from actions.health import usual
from actions.jobs import listing
from actions.jobs.listing import JobStatus
from store import jobs
from store.database import Reader
from store.jobs import Job, PastRun
from store.runs import Run

STRIP = 20
CHARTED = 500

_TREND_FROM = 6
_TREND_FACTOR = 1.25
_TREND_SECONDS = 1.0
"""A smaller change is the machine's noise, whatever its ratio."""


@dataclass(frozen=True, slots=True)
class Trend:
    earlier: float
    lately: float

    @property
    def direction(self) -> Literal["slower", "faster", "steady"]:
        low, high = sorted((self.earlier, self.lately))
        if high < low * _TREND_FACTOR or high - low < _TREND_SECONDS:
            return "steady"
        return "slower" if self.lately > self.earlier else "faster"


@dataclass(frozen=True, slots=True)
class History:
    job: Job
    latest: Sequence[PastRun]
    durations: Sequence[float]
    """The durations of its latest successes. Like `latest`, they are oldest first."""

    @property
    def success_rate(self) -> float | None:
        results = self.job.completed + self.job.failed
        return self.job.completed / results if results else None

    @property
    def usual(self) -> float | None:
        return median(self.durations) if self.durations else None

    @property
    def slowest(self) -> float | None:
        return max(self.durations, default=None)

    @property
    def p90(self) -> float | None:
        if len(self.durations) < 2:
            return self.slowest
        return quantiles(self.durations, n=10, method="inclusive")[-1]

    @property
    def trend(self) -> Trend | None:
        if len(self.durations) < _TREND_FROM:
            return None
        half = len(self.durations) // 2
        return Trend(median(self.durations[:half]), median(self.durations[half:]))


async def of(db: Reader, job: Job, length: int = STRIP) -> History:
    latest = await jobs.past_runs(db, job, length)
    successes = await jobs.successes(db, job, usual.WINDOW)
    return History(job, latest[::-1], [success.seconds for success in reversed(successes)])


async def records(db: Reader, job: Job, limit: int) -> list[Run]:
    """A job's runs, newest first, open ones too. Those from before `forget` are left out."""
    latest = await jobs.latest_runs(db, job.key, limit)
    return latest[: job.count + sum(run.is_open for run in latest)]


def meant(known: Sequence[JobStatus], words: Sequence[str]) -> list[JobStatus]:
    """The jobs that the words may mean: with none, all of them. A one-off has no history."""
    lasting = [status for status in known if status.job.kind != "one-off"]
    if not words:
        return lasting
    found = listing.named(lasting, words)
    return [status for status in found if status.name == " ".join(words)] or found
