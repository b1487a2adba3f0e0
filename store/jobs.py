"""The jobs table: what is known of each job from its runs and its due times."""

from dataclasses import dataclass, field
from typing import Literal

from store.database import THESE, Reader, Writer
from store.runs import RESUMES, Origin, Run, State

Health = Literal["new", "ok", "failing", "flapping", "late"]
JobKind = Literal["action", "line", "named line", "one-off"]
"""A one-off, such as an `exec` by hand, is on record only while its failure counts."""

PASSED, FAILED = "P", "F"

_SEARCHED = 1000
"""How many of a job's latest runs are searched for successes, to bound the cost of the query."""
_LATEST = "FROM runs INDEXED BY runs_by_job WHERE streak_key = ? AND next_attempt IS NULL"
_SECONDS = "max(0, completed_at - coalesce(started_at, completed_at)) AS seconds"


@dataclass(slots=True)  # Not frozen: that is several times slower to make, and a status makes all.
class Job:
    """An action with one set of choices, a cron line, or a one-off."""

    key: str
    name: str
    action: str
    kind: JobKind
    recurs: bool = False
    alert_after: int = 1
    due_at: float | None = None
    late_at: float | None = None
    """For a cron line that is expected: its next time, and the end of that time's grace."""
    last_due_at: float | None = None
    """For a schedule: the last due time since its latest run. `due_at` is then the first."""
    not_run: str | None = None
    """Why the last due time had no run, if that is known."""
    covered_at: float = 0
    """The job's latest start or result. No earlier due time is still owed a run."""
    usual_bytes: int | None = None
    """Its proof's size before that shrank, or the size that its owner has accepted since."""
    sizes_from: int = 0
    """The last run before that size was accepted. Only later runs count towards the usual size."""

    results: str = ""
    """The latest results, a letter each, oldest first."""
    is_flapping: bool = False
    failures: int = 0
    """Consecutive failures, up to now."""
    since: float | None = None
    is_dismissed: bool = False
    completed: int = 0
    failed: int = 0
    cancelled: int = 0
    """These three count all its runs, pruned ones too."""

    last_run_id: str | None = None
    last_result_run: int | None = None
    last_result_at: float | None = None
    last_origin: Origin | None = None
    last_reason: str | None = None
    """The reason of its latest failure, without the worker's own words."""
    last_cautions: list[str] = field(default_factory=list)
    """The kinds of its latest result's cautions, if that was a success."""
    last_success_at: float | None = None
    last_duration: float | None = None

    incident_failures: int = 0
    incident_since: float | None = None

    @property
    def count(self) -> int:
        return self.completed + self.failed + self.cancelled

    @property
    def owed_since(self) -> float | None:
        """A due time that no run has covered, if there is one: the first, or else the last."""
        times = (at for at in (self.due_at, self.last_due_at) if at and at > self.covered_at)
        return min(times, default=None)

    @property
    def is_a_line(self) -> bool:
        return self.kind in ("line", "named line")


@dataclass(frozen=True, slots=True)
class PastRun:
    state: State
    at: float
    seconds: float
    has_cautions: bool = False


@dataclass(frozen=True, slots=True)
class Success:
    number: int
    seconds: float
    proof_bytes: int | None
    usual_bytes: int | None


@dataclass(frozen=True, slots=True)
class PrunedLine:
    """The counts of all the cron lines of one name that pruning has forgotten."""

    name: str
    completed: int
    failed: int
    cancelled: int


@dataclass(frozen=True, slots=True)
class Streak:
    """A failing job as 0.1.0 stored it. Only the migration reads it."""

    failures: int
    since: float
    alerted_run: int


async def get(db: Reader, key: str) -> Job | None:
    return await db.one(Job, "FROM jobs WHERE key = ?", key)


async def line_named(db: Reader, name: str) -> Job | None:
    return await db.one(Job, "FROM jobs WHERE name = ? AND kind LIKE '%line'", name)


async def suspects(db: Reader, keys: list[str]) -> list[Job]:
    """The jobs with these keys, and every other job that may have a problem."""
    may = "failures OR is_flapping OR late_at IS NOT NULL OR last_due_at > covered_at"
    return await db.all(Job, f"FROM jobs WHERE {may} OR key IN {THESE}", keys)


async def everything(db: Reader) -> list[Job]:
    return await db.all(Job, "FROM jobs ORDER BY name")


async def expected(db: Reader) -> list[Job]:
    """The cron lines that have an expected next time."""
    return await db.all(Job, "FROM jobs INDEXED BY jobs_by_lateness WHERE late_at IS NOT NULL")


async def pruned_lines(db: Reader) -> list[PrunedLine]:
    return await db.all(PrunedLine, "FROM pruned_lines")


async def drop_pruned_line(tx: Writer, name: str) -> None:
    await tx.change("DELETE FROM pruned_lines WHERE name = ?", name)


async def put(tx: Writer, job: Job) -> None:
    await tx.put("jobs", "key", job)


async def note_start(tx: Writer, key: str, at: float) -> None:
    await tx.change("UPDATE jobs SET covered_at = ?, not_run = NULL WHERE key = ?", at, key)


async def forget_due_times(tx: Writer, but_for: list[str]) -> None:
    """Clear the owed due times of all scheduled actions but these."""
    await tx.change(
        "UPDATE jobs SET due_at = NULL, last_due_at = NULL, not_run = NULL"
        f" WHERE last_due_at IS NOT NULL AND action NOT IN {THESE}",
        but_for,
    )


async def drop(tx: Writer, key: str) -> None:
    await tx.change("DELETE FROM jobs WHERE key = ?", key)


async def latest_runs(db: Reader, key: str, limit: int) -> list[Run]:
    """A job's runs, newest first, open ones too."""
    return await db.all(Run, f"{_LATEST} ORDER BY number DESC LIMIT ?", key, limit)


async def past_runs(db: Reader, job: Job, limit: int) -> list[PastRun]:
    """A job's ended runs, newest first, without the attempts that were retried.

    The job's own count bounds them, which leaves out the runs from before a line was forgotten.
    """
    source = (
        f"FROM (SELECT state, coalesce(started_at, triggered_at) AS at, {_SECONDS},"
        f" json_extract(details, '$.cautions[0]') IS NOT NULL AS has_cautions {_LATEST}"
        " AND completed_at IS NOT NULL ORDER BY number DESC LIMIT ?)"
    )
    return await db.all(PastRun, source, job.key, min(limit, job.count))


async def successes(db: Reader, job: Job, limit: int) -> list[Success]:
    """A job's successes, newest first. A resumed run did only part of the work, and is left out."""
    source = (
        f"FROM (SELECT number, state, request, proof_bytes, usual_bytes, {_SECONDS} {_LATEST}"
        f" ORDER BY number DESC LIMIT {_SEARCHED})"
        f" WHERE state = 'completed' AND coalesce(request, '') NOT LIKE '{RESUMES}%' LIMIT ?"
    )
    return await db.all(Success, source, job.key, min(limit, job.completed))


async def keys_of_earlier_runs(db: Reader, one_offs_since: float) -> list[str]:
    """The job keys of all stored runs, by first run.

    Lines with one label are numbered in this order.
    """
    return await db.column(
        "SELECT streak_key FROM runs WHERE streak_key IS NOT NULL"
        " AND (origin != 'exec' OR (state = 'failed' AND completed_at > ?))"
        " GROUP BY streak_key ORDER BY min(number)",
        one_offs_since,
    )


async def totals(db: Reader, key: str) -> dict[str, tuple[int, float]]:
    """For each state, how many runs a job has, and when the last of them ended."""
    rows = await db.rows(
        "SELECT state, count(*), max(completed_at) FROM runs WHERE streak_key = ? GROUP BY state",
        key,
    )
    return {state: (count, last) for state, count, last in rows}


async def take_streak(tx: Writer, key: str) -> Streak | None:
    streak = await tx.one(Streak, "FROM old_streaks WHERE key = ?", key)
    await tx.change("DELETE FROM old_streaks WHERE key = ?", key)
    return streak
