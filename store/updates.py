"""Telegram updates that have had their effect, known by the exact pair of bot and update id."""

from store.database import Reader, Writer


async def is_handled(db: Reader, bot: int, update_id: int) -> bool:
    sql = "SELECT 1 FROM handled_updates WHERE bot = ? AND update_id = ?"
    return bool(await db.value(sql, bot, update_id))


async def mark_handled(tx: Writer, bot: int, update_id: int, at: float) -> None:
    await tx.change("INSERT OR IGNORE INTO handled_updates VALUES (?, ?, ?)", bot, update_id, at)
