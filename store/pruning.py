"""Deletes old rows in small batches. Open runs and undelivered notices are never touched."""

from collections.abc import Mapping

from store.database import THESE, Reader, Writer
from store.outbox import PENDING, UNDELIVERED
from store.problems import CHANNELS
from store.runs import LIVE, RESUMES

# Telegram keeps an update for a day, and may give its id out again after a silent week.
UPDATE_MEMORY = 3 * 24 * 3600

ONE_OFF_MEMORY = 2 * 24 * 3600

# The runs that are live or still to be told of, and those that they are steps of.
_NEEDED = (
    f"needed (number) AS (SELECT number FROM runs INDEXED BY runs_live WHERE {LIVE}"
    f" UNION SELECT run FROM outbox INDEXED BY outbox_pending WHERE {PENDING}"
    " UNION SELECT run FROM deliveries CROSS JOIN outbox ON id = notice WHERE state = 'waiting'"
    " UNION SELECT value FROM problems, json_each(json_array(run, raised_by)) WHERE"
    "  (SELECT count(*) FROM told WHERE (problem, revision) = (problems.id, problems.revision))"
    f"  < (SELECT count(*) FROM {CHANNELS})"
    " UNION SELECT parent FROM needed JOIN runs USING (number) WHERE parent IS NOT NULL)"
)
# The attempts at one request are needed together.
_IS_NOT_NEEDED = (
    "coalesce(old.first_attempt, old.number) NOT IN"
    " (SELECT coalesce(first_attempt, number) FROM needed JOIN runs USING (number))"
)
# A cron line that is in trouble, or expected, stays until its owner forgets it.
_FORGETTABLE_JOB = (
    "(kind LIKE '%line' AND last_result_at < ? AND NOT failures"
    " AND key NOT IN (SELECT subject FROM problems)"
    " AND late_at IS NULL AND key NOT IN"
    f" (SELECT streak_key FROM runs INDEXED BY runs_live WHERE {LIVE} AND streak_key IS NOT NULL))"
    " OR (kind = 'one-off' AND last_result_at < ? AND key NOT IN (SELECT subject FROM problems))"
)
# The buttons of a question must work for as long as it waits for its answer.
_STILL_ASKS = (
    f"SELECT 1 FROM runs INDEXED BY runs_live WHERE {LIVE} AND triggered_at <= made_at"
    " AND json_extract(details, '$.question') IS NOT NULL"
)


async def expired_runs(db: Reader, before: float, limit: int) -> list[int]:
    """The runs that ended before `before`.

    A resumed run stays, since its successor may use its folder.
    """
    return await _with_their_steps(
        db,
        f"SELECT number FROM runs AS old WHERE completed_at < ? AND {_IS_NOT_NEEDED}"
        " AND NOT EXISTS (SELECT 1 FROM runs WHERE number = old.parent)"
        f" AND NOT EXISTS (SELECT 1 FROM runs WHERE request = '{RESUMES}' || old.number)"
        " ORDER BY completed_at LIMIT ?",
        *(before, limit),
    )


async def expired_folders(db: Reader, before: Mapping[str, float], limit: int) -> list[int]:
    """The runs whose folders have expired. `before` has the cut-off time of each action."""
    return await _with_their_steps(
        db,
        "SELECT old.number FROM json_each(?) AS due"
        " CROSS JOIN runs AS old INDEXED BY runs_with_folders"
        f" WHERE old.action = due.key AND old.completed_at < due.value AND {_IS_NOT_NEEDED}"
        " AND NOT old.is_pruned AND old.parent IS NULL AND old.origin != 'import' AND NOT EXISTS"
        f"  (SELECT 1 FROM runs WHERE request = '{RESUMES}' || old.number AND NOT is_pruned)"
        " LIMIT ?",
        *(dict(before), limit),
    )


async def _with_their_steps(db: Reader, roots: str, *values: object) -> list[int]:
    """The runs that `roots` selects, with their steps.

    A parent needs its steps to be told or resumed.
    """
    return await db.column(
        f"WITH RECURSIVE {_NEEDED}, family (number) AS (SELECT * FROM ({roots})"
        " UNION ALL SELECT runs.number FROM family JOIN runs ON runs.parent = family.number)"
        " SELECT number FROM family ORDER BY number DESC",
        *values,
    )


async def mark_pruned(tx: Writer, numbers: list[int]) -> None:
    await tx.change(f"UPDATE runs SET is_pruned = 1 WHERE number IN {THESE}", numbers)


async def with_spent_copies(db: Reader, limit: int) -> list[int]:
    """The runs whose shared files have all been sent, or never will be."""
    return await db.column(
        "SELECT number FROM runs AS old INDEXED BY runs_with_copies WHERE shared_files"
        f" AND NOT EXISTS (SELECT 1 FROM outbox WHERE run = old.number AND {PENDING}) LIMIT ?",
        limit,
    )


async def forget_copies(tx: Writer, numbers: list[int]) -> None:
    await tx.change(f"UPDATE runs SET shared_files = 0 WHERE number IN {THESE}", numbers)


async def forget_runs(tx: Writer, numbers: list[int]) -> None:
    await tx.change(f"DELETE FROM runs WHERE number IN {THESE}", numbers)


async def forget_the_rest(tx: Writer, before: float, now: float, limit: int) -> int:
    """Delete old updates, jobs, notices, buttons and audit lines. Count the last three."""
    await tx.change("DELETE FROM handled_updates WHERE at < ?", now - UPDATE_MEMORY)
    await _forget_jobs(tx, before, now - ONE_OFF_MEMORY)
    forgotten = 0
    for table, is_old in (
        ("outbox", f"run IS NULL AND created_at < ? AND NOT {UNDELIVERED}"),
        ("offers", f"made_at < ? AND NOT EXISTS ({_STILL_ASKS})"),
        ("audit", "at < ?"),
    ):
        forgotten += await forget_rows(tx, table, is_old, before, limit)
    return forgotten


async def forget_rows(tx: Writer, table: str, is_old: str, before: float, limit: int) -> int:
    """Delete up to `limit` rows, and return how many. `is_old` is SQL with a slot for `before`."""
    some = f"SELECT rowid FROM {table} WHERE {is_old} LIMIT ?"
    return await tx.change(f"DELETE FROM {table} WHERE rowid IN ({some})", before, limit)


async def _forget_jobs(tx: Writer, lines_before: float, one_offs_before: float) -> None:
    await tx.change(
        "INSERT INTO pruned_lines (name, completed, failed, cancelled)"
        " SELECT name, completed, failed, cancelled FROM jobs"
        f" WHERE ({_FORGETTABLE_JOB}) AND kind != 'one-off'"
        " ON CONFLICT (name) DO UPDATE SET completed = completed + excluded.completed,"
        " failed = failed + excluded.failed, cancelled = cancelled + excluded.cancelled",
        *(lines_before, one_offs_before),
    )
    await tx.change(f"DELETE FROM jobs WHERE {_FORGETTABLE_JOB}", lines_before, one_offs_before)
