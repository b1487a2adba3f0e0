"""The delivery state of each alert on each channel other than Telegram."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from store import problems
from store.database import THESE, Reader, Writer
from store.outbox import PENDING, StoredNotice

DeliveryState = Literal["waiting", "sent", "dropped"]


@dataclass(frozen=True, slots=True)
class DeliveryRecord:
    notice: int
    channel: str
    state: DeliveryState
    in_doubt: bool
    error: str | None
    """Why the channel last failed while this waited."""


async def channels(db: Reader) -> set[str]:
    return set(await db.column("SELECT name FROM channels"))


async def add_channel(tx: Writer, name: str) -> None:
    """Register a channel. A new one gets the alerts that Telegram has yet to get, and no older."""
    if await tx.change("INSERT OR IGNORE INTO channels VALUES (?)", name):
        await tx.change(
            "INSERT INTO deliveries (notice, channel) SELECT id, ? FROM outbox"
            f" INDEXED BY outbox_pending WHERE {PENDING} AND NOT sent_revision AND alert",
            name,
        )
        await problems.add_channel(tx, name)


async def drop_channel(tx: Writer, name: str) -> None:
    await tx.change("DELETE FROM channels WHERE name = ?", name)
    await problems.drop_channel(tx, name)


async def waiting(db: Reader, channel: str) -> list[tuple[StoredNotice, DeliveryRecord]]:
    """The alerts that wait for a channel, oldest first."""
    records = await db.all(
        DeliveryRecord, "FROM deliveries WHERE channel = ? AND state = 'waiting'", channel
    )
    by_notice = {record.notice: record for record in records}
    source = f"FROM outbox WHERE id IN {THESE} ORDER BY id"
    notices = await db.all(StoredNotice, source, [*by_notice]) if records else []
    return [(notice, by_notice[notice.id or 0]) for notice in notices]


async def of_notices(db: Reader, notices: Sequence[int | None]) -> list[DeliveryRecord]:
    return await db.all(DeliveryRecord, f"FROM deliveries WHERE notice IN {THESE}", notices)


async def of_drills(db: Reader, notices: Sequence[int | None]) -> set[int]:
    found = await db.column(
        "SELECT id FROM outbox CROSS JOIN runs ON number = run"
        f" WHERE id IN {THESE} AND origin = 'drill'",
        notices,
    )
    return set(found)


async def set_doubt(tx: Writer, notice: StoredNotice, channel: str, in_doubt: bool) -> None:
    await tx.change(
        "UPDATE deliveries SET in_doubt = ? WHERE notice = ? AND channel = ?",
        *(in_doubt, notice.id, channel),
    )


async def settle(tx: Writer, notice: StoredNotice, channel: str, state: DeliveryState) -> None:
    await tx.change(
        "UPDATE deliveries SET state = ? WHERE notice = ? AND channel = ?",
        *(state, notice.id, channel),
    )


async def note_error(tx: Writer, channel: str, error: str) -> None:
    await tx.change(
        "UPDATE deliveries SET error = ? WHERE channel = ? AND state = 'waiting'"
        " AND error IS NOT ?",
        *(error, channel, error),
    )
