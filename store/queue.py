"""The runs that wait, and the places, keys and locks that they wait for."""

import unicodedata
from collections.abc import Iterable
from dataclasses import replace

from store import runs, steps
from store.database import THESE, Reader, Writer
from store.runs import ITS_PAUSE, ITS_RETRY, LIVE, Run

_WAITING = "waiting_for IS NOT NULL"
_ADMITTED = f"FROM runs INDEXED BY runs_admitted WHERE {LIVE} AND waiting_for IS NULL"
_SCHEDULED = f"FROM runs INDEXED BY runs_behind WHERE {_WAITING} AND origin = 'schedule'"
_READY_TICK = "triggered_tick + coalesce(not_before - triggered_at, 0)"


def lock_key(name: str) -> str:
    """Normalise a lock's name: case, spacing and the encoding of accents do not count."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


async def admitted(db: Reader) -> list[Run]:
    """The live runs that do not wait."""
    return await db.all(Run, f"{_ADMITTED} ORDER BY number")


async def places_taken(db: Reader) -> tuple[int, int]:
    """The places that are taken, and how many of them by ended runs that have left orphans."""
    [(taken, freeing)] = await db.rows(
        f"SELECT count(*), total(remains) {_ADMITTED}"
        " AND needs_place AND origin NOT IN ('drill', 'import')"
    )
    return taken, int(freeing)


async def under_way(db: Reader, run: Run) -> int:
    """How many admitted runs belong to this run's schedule or cron line."""
    same = ("action", run.action) if run.origin == "schedule" else ("streak_key", run.job_key)
    sql = f"SELECT count(*) {_ADMITTED} AND origin = ? AND {same[0]} = ?"
    return int(await db.value(sql, run.origin, same[1]))


async def length(db: Reader) -> int:
    return int(await db.value(f"SELECT count(*) FROM runs WHERE {_WAITING}"))


async def waiting_twin(db: Reader, run: Run) -> Run | None:
    """A waiting run of the same job. A paused one counts only for a schedule's request."""
    source = (
        f"FROM runs INDEXED BY runs_behind WHERE {_WAITING} AND streak_key = ?"
        " AND (? OR waiting_for != ?)"
    )
    values = run.job_key, run.origin == "schedule", ITS_PAUSE
    return await db.one(Run, source, *values) if run.job_key else None


async def last_awaiting(db: Reader, key: str, before: int, tick: float) -> Run | None:
    """The last run before `before` that waits for an exclusive key.

    A paused run, or a retry whose time has not come, is in nobody's way.
    """
    return await db.one(
        Run,
        f"FROM runs WHERE {_WAITING} AND awaited_key = ? AND number < ? AND waiting_for != ?"
        f" AND (not_before IS NULL OR {_READY_TICK} <= ?) ORDER BY number DESC",
        *(key, before, ITS_PAUSE, tick),
    )


async def scheduled(db: Reader, actions: Iterable[str]) -> list[Run]:
    """The waiting runs of these actions' schedules."""
    return await db.all(Run, f"{_SCHEDULED} AND action IN {THESE} ORDER BY number", [*actions])


async def count_scheduled(db: Reader, action: str) -> int:
    return int(await db.value(f"SELECT count(*) {_SCHEDULED} AND action = ?", action))


async def paused_except(db: Reader, actions: Iterable[str]) -> list[Run]:
    source = f"{_SCHEDULED} AND waiting_for = ? AND action NOT IN {THESE}"
    return await db.all(Run, source, ITS_PAUSE, [*actions])


async def from_another_boot(db: Reader, boot: str) -> list[Run]:
    source = f"FROM runs INDEXED BY runs_behind WHERE {_WAITING} AND boot IS NOT ?"
    return await db.all(Run, source, boot)


async def yet_to_launch(db: Reader, first_attempts: Iterable[int]) -> set[int]:
    """Those of these first attempts whose run may still need a launch: its own, or a retry's."""
    first = "coalesce(first_attempt, number)"
    found = await db.column(
        f"SELECT {first} FROM runs INDEXED BY runs_live WHERE {LIVE} AND {first} IN {THESE}"
        " AND (state = 'triggered' OR (state = 'started' AND attempt <= retries))",
        [*first_attempts],
    )
    return set(found)


async def lock_holder(db: Reader, lock: str) -> Run | None:
    """The run that holds a lock. If a pipeline shares it with its steps, the pipeline."""
    sql = "SELECT min(run) FROM locks WHERE name IN (?, ?) AND is_held = 1"
    number = await db.value(sql, lock_key(lock), lock)  # A migrated row is not normalised.
    return await runs.by_number(db, number) if number else None


async def last_awaiting_lock(db: Reader, lock: str, before: int) -> Run | None:
    sql = "SELECT max(run) FROM locks WHERE name = ? AND is_held = 0 AND run < ?"
    number = await db.value(sql, lock_key(lock), before)
    return await runs.by_number(db, number) if number else None


async def next_in_line(db: Reader, but_for: str | None, after: int, limit: int) -> list[Run]:
    """The waiting runs that are behind no other run, except those that wait for `but_for`."""
    source = f"FROM runs INDEXED BY runs_behind WHERE {_WAITING} AND behind IS NULL"
    source += " AND waiting_for IS NOT ? AND number > ? ORDER BY number LIMIT ?"
    return await db.all(Run, source, but_for, after, limit)


async def to_judge(db: Reader, tick: float) -> list[Run]:
    """The live runs, less those that only wait behind another and are within their `wait_limit`."""
    waiting = await db.all(
        Run,
        f"FROM runs WHERE number IN (SELECT number FROM runs WHERE {_WAITING} AND behind IS NULL"
        f" UNION SELECT number FROM runs WHERE {_WAITING} AND {_READY_TICK} + wait_limit <= ?)"
        " ORDER BY number",
        tick,
    )
    return [*await admitted(db), *waiting]


async def add(tx: Writer, run: Run) -> None:
    await runs.add(tx, run)
    await _put_locks(tx, run, is_held=not run.waiting_for)


async def wait(tx: Writer, run: Run, waiting_for: str, behind: int | None) -> None:
    sql = f"UPDATE runs SET waiting_for = ?, behind = ? WHERE number = ? AND {_WAITING}"
    if await tx.change(sql, waiting_for, behind, run.number) and waiting_for != ITS_RETRY:
        await _put_locks(tx, run, is_held=False)


async def pause(tx: Writer, run: Run) -> None:
    """Take a waiting run out of every line, so that nobody waits behind it."""
    sql = f"UPDATE runs SET waiting_for = ?, behind = NULL WHERE number = ? AND {_WAITING}"
    if await tx.change(sql, ITS_PAUSE, run.number):
        await tx.change("DELETE FROM locks WHERE run = ?", run.number)
        sql = f"UPDATE runs SET behind = NULL WHERE behind = ? AND {_WAITING}"
        await tx.change(sql, run.number)


async def add_locks(tx: Writer, run: Run, locks: list[str]) -> None:
    """Give a live run more locks, which its action has gained since the trigger."""
    run = replace(run, locks=sorted({*run.locks, *locks}))
    await tx.change("UPDATE runs SET locks = ? WHERE number = ?", run.locks, run.number)
    if run.waiting_for not in (ITS_PAUSE, ITS_RETRY):
        await _put_locks(tx, run, is_held=not run.waiting_for)


async def paused_retries(db: Reader, job_key: str) -> list[Run]:
    source = f"{_SCHEDULED} AND waiting_for = ? AND streak_key = ? AND attempt > 1"
    return await db.all(Run, source, ITS_PAUSE, job_key)


async def restart_wait(tx: Writer, run: Run, boot: str, tick: float) -> None:
    sql = f"UPDATE runs SET boot = ?, triggered_tick = ? WHERE number = ? AND {_WAITING}"
    await tx.change(sql, boot, tick, run.number)


async def admit(tx: Writer, run: Run, boot: str, tick: float) -> bool:
    """Admit a waiting run. Only one caller gets True, and that one must launch it."""
    won = await tx.change(
        "UPDATE runs SET waiting_for = NULL, behind = NULL, exclusive_key = awaited_key,"
        f" awaited_key = NULL, boot = ?, triggered_tick = ? WHERE number = ? AND {_WAITING}",
        *(boot, tick, run.number),
    )
    if won:
        await _put_locks(tx, run, is_held=True)
    return bool(won)


async def link_retry(tx: Writer, failed: Run, retry: Run) -> None:
    await tx.change(
        "UPDATE runs SET next_attempt = ? WHERE number = ?", retry.number, failed.number
    )
    await steps.pass_on(tx, failed, retry)


async def _put_locks(tx: Writer, run: Run, is_held: bool) -> None:
    if run.locks:
        await tx.change("DELETE FROM locks WHERE run = ?", run.number)
    for lock in run.locks:
        await tx.change("INSERT INTO locks VALUES (?, ?, ?)", lock_key(lock), is_held, run.number)
