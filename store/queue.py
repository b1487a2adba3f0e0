"""The runs that wait, and the places, keys and locks that they wait for."""

from store import runs
from store.database import Reader, Writer
from store.runs import LIVE, Run

_WAITING = "waiting_for IS NOT NULL"
_ADMITTED = f"FROM runs INDEXED BY runs_admitted WHERE {LIVE} AND waiting_for IS NULL"
_GIVES_UP_AT = "coalesce(not_before, triggered_at) + wait_limit"


async def admitted(db: Reader) -> list[Run]:
    """The live runs that do not wait."""
    return await db.all(Run, f"{_ADMITTED} ORDER BY number")


async def places_taken(db: Reader) -> tuple[int, int]:
    """How many, and how many of those by runs that have ended and left orphans."""
    [(taken, freeing)] = await db.rows(
        f"SELECT count(*), total(remains) {_ADMITTED}"
        " AND needs_place AND origin NOT IN ('drill', 'import')"
    )
    return taken, int(freeing)


async def length(db: Reader) -> int:
    return int(await db.value(f"SELECT count(*) FROM runs WHERE {_WAITING}"))


async def twin_of(db: Reader, run: Run) -> Run | None:
    """A run of the same job that waits."""
    source = f"FROM runs INDEXED BY runs_behind WHERE {_WAITING} AND streak_key = ?"
    return await db.one(Run, source, run.job_key) if run.job_key else None


async def last_awaiting(db: Reader, key: str, before: int, now: float) -> Run | None:
    """A retry whose time has not come is in nobody's way."""
    return await db.one(
        Run,
        f"FROM runs WHERE {_WAITING} AND awaited_key = ? AND number < ?"
        " AND coalesce(not_before, 0) <= ? ORDER BY number DESC",
        *(key, before, now),
    )


async def lock_holder(db: Reader, lock: str) -> Run | None:
    """Where a pipeline holds it with its steps, the pipeline."""
    number = await db.value("SELECT min(run) FROM locks WHERE name = ? AND is_held = 1", lock)
    return await runs.by_number(db, number) if number else None


async def last_for_the_lock(db: Reader, lock: str, before: int) -> Run | None:
    sql = "SELECT max(run) FROM locks WHERE name = ? AND is_held = 0 AND run < ?"
    number = await db.value(sql, lock, before)
    return await runs.by_number(db, number) if number else None


async def to_look_at(db: Reader, now: float) -> list[Run]:
    """Those that are behind no other run, and those that have waited too long."""
    return await db.all(
        Run,
        f"FROM runs WHERE number IN (SELECT number FROM runs WHERE {_WAITING} AND behind IS NULL"
        f" UNION SELECT number FROM runs WHERE {_WAITING} AND {_GIVES_UP_AT} <= ?) ORDER BY number",
        now,
    )


async def to_judge(db: Reader, now: float) -> list[Run]:
    """The live runs, but for those of which nothing can be news while another is before them."""
    return [*await admitted(db), *await to_look_at(db, now)]


async def add(tx: Writer, run: Run) -> None:
    await runs.add(tx, run)
    await _put_locks(tx, run, is_held=not run.waiting_for)


async def wait(tx: Writer, run: Run, waiting_for: str, behind: int | None) -> None:
    sql = f"UPDATE runs SET waiting_for = ?, behind = ? WHERE number = ? AND {_WAITING}"
    if await tx.change(sql, waiting_for, behind, run.number):
        await _put_locks(tx, run, is_held=False)


async def admit(tx: Writer, run: Run, boot: str, tick: float) -> bool:
    """Whoever gets True has admitted the waiting run, and is to launch it."""
    won = await tx.change(
        "UPDATE runs SET waiting_for = NULL, behind = NULL, exclusive_key = awaited_key,"
        f" awaited_key = NULL, boot = ?, triggered_tick = ? WHERE number = ? AND {_WAITING}",
        *(boot, tick, run.number),
    )
    if won:
        await _put_locks(tx, run, is_held=True)
    return bool(won)


async def follow_with(tx: Writer, failed: Run, retry: Run) -> None:
    await tx.change(
        "UPDATE runs SET next_attempt = ? WHERE number = ?", retry.number, failed.number
    )
    await tx.change(
        "UPDATE steps SET child = ? WHERE run = ? AND child = ?",
        *(retry.number, failed.parent, failed.number),
    )


async def _put_locks(tx: Writer, run: Run, is_held: bool) -> None:
    if run.locks:
        await tx.change("DELETE FROM locks WHERE run = ?", run.number)
    for lock in run.locks:
        await tx.change("INSERT INTO locks VALUES (?, ?, ?)", lock, is_held, run.number)
