"""Failures in a row of one recurring job."""

from dataclasses import dataclass

from store.database import Reader, Writer


@dataclass(frozen=True, slots=True)
class Streak:
    key: str
    failures: int
    since: float
    last_failed_at: float
    reason: str
    alerted_run: int
    alerted_at: float


async def get(db: Reader, key: str) -> Streak | None:
    return await db.one(Streak, "FROM streaks WHERE key = ?", key)


async def put(tx: Writer, streak: Streak) -> None:
    await drop(tx, streak.key)
    await tx.insert("streaks", streak)


async def drop(tx: Writer, key: str) -> None:
    await tx.change("DELETE FROM streaks WHERE key = ?", key)
