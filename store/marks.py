"""Marks: a small key-value table of JSON, keyed by a kind and a name."""

from collections.abc import Mapping
from typing import Any

from store import codec
from store.database import Reader, Writer

NEXT, OWED, BOOTED = "next", "owed", "booted"
"""The kinds of mark that say what schedules have yet to start. A restore must reset them all."""
LAST_GOOD_POLL = "service", "last good poll"


async def get(db: Reader, kind: str, name: str) -> Any:
    return await db.value("SELECT value FROM marks WHERE kind = ? AND name = ?", kind, name)


async def of_kind(db: Reader, kind: str) -> dict[str, Any]:
    return dict(await db.rows("SELECT name, value FROM marks WHERE kind = ? ORDER BY name", kind))


async def put(tx: Writer, kind: str, name: str, value: object) -> None:
    await tx.change("INSERT OR REPLACE INTO marks VALUES (?, ?, ?)", kind, name, codec.dumps(value))


async def drop(tx: Writer, kind: str, name: str) -> None:
    await tx.change("DELETE FROM marks WHERE kind = ? AND name = ?", kind, name)


async def copy(tx: Writer, kind: str, new_names: Mapping[str, str]) -> None:
    """Copy marks from old names to new ones.

    If the old name has none, a new name that was itself renamed loses its own mark.
    """
    before = await of_kind(tx, kind)
    for old, new in new_names.items():
        if old in before:
            await put(tx, kind, new, before[old])
        elif new in new_names:
            await drop(tx, kind, new)


async def replace_kind(tx: Writer, kind: str, values: dict[str, Any]) -> None:
    await tx.change("DELETE FROM marks WHERE kind = ?", kind)
    for name, value in values.items():
        await put(tx, kind, name, value)
