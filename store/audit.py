"""Who asked for what, who was refused, and which Telegram updates have had their effect."""

from dataclasses import dataclass

from store.database import Reader, Writer

UNHEARD_KEPT = 500


@dataclass(frozen=True, slots=True)
class AuditEntry:
    at: float
    who: str
    place: str
    asked: str
    outcome: str
    heard: bool = True
    times: int = 1


async def record(tx: Writer, entry: AuditEntry) -> None:
    """Add an entry. Unlisted senders are only counted, so that they cannot fill the disk."""
    count_again = (
        "(who, place, outcome) WHERE NOT heard DO UPDATE SET times = times + 1, at = excluded.at"
    )
    await tx.insert("audit", entry, on_conflict=count_again)
    if not entry.heard:
        await tx.change(
            "DELETE FROM audit WHERE id IN (SELECT id FROM audit INDEXED BY audit_unheard"
            " WHERE NOT heard ORDER BY at DESC LIMIT -1 OFFSET ?)",
            UNHEARD_KEPT,
        )


async def latest(db: Reader, limit: int) -> list[AuditEntry]:
    return await db.all(AuditEntry, "FROM audit ORDER BY at DESC, id DESC LIMIT ?", limit)


async def is_handled(db: Reader, bot: int, update_id: int) -> bool:
    sql = "SELECT 1 FROM handled_updates WHERE bot = ? AND update_id = ?"
    return bool(await db.value(sql, bot, update_id))


async def mark_handled(tx: Writer, bot: int, update_id: int, at: float) -> None:
    await tx.change("INSERT OR IGNORE INTO handled_updates VALUES (?, ?, ?)", bot, update_id, at)
