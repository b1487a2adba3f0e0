"""A hub's requests to its machines. Every change of state is guarded."""

from dataclasses import dataclass
from typing import Any, Literal

from store.database import Reader, Writer

Fate = Literal["waiting", "in doubt", "following", "answered", "declined", "expired", "unknown"]
"""In doubt: its time is up, and its machine has yet to say whether it came in time."""

_OPEN = "state IN ('waiting', 'in doubt', 'following')"


@dataclass(frozen=True, slots=True)
class Forwarded:
    key: str
    machine: str
    wish: dict[str, Any]
    only_looks: bool
    asked_at: float
    asked_tick: float
    boot: str
    chat: int | None = None
    """Without one, the machine tells nobody, and all there is to know is in its answer."""
    topic: int | None = None
    reply_to: int | None = None
    follows: bool = False
    """Its answer is kept up to date until its run has ended."""
    state: Fate = "waiting"
    claim: str | None = None
    """Of the one store that may carry it out. Without one, it has surely not been."""
    answer: dict[str, Any] | None = None


async def add(tx: Writer, request: Forwarded) -> None:
    await tx.insert("forwarded", request, on_conflict="(key) DO NOTHING")


async def get(db: Reader, key: str) -> Forwarded | None:
    return await db.one(Forwarded, "FROM forwarded WHERE key = ?", key)


async def still_open(db: Reader) -> list[Forwarded]:
    source = f"FROM forwarded INDEXED BY forwarded_open WHERE {_OPEN} ORDER BY asked_at, rowid"
    return await db.all(Forwarded, source)


async def was_asked_in(db: Reader, machine: str, chat: int, topic: int | None) -> bool:
    sql = "SELECT 1 FROM forwarded WHERE machine = ? AND chat = ? AND topic IS ? LIMIT 1"
    return bool(await db.value(sql, machine, chat, topic))


async def grant(tx: Writer, key: str, claim: str) -> bool:
    """Only the first claim is granted, and none once the request has been given up."""
    sql = "UPDATE forwarded SET claim = ? WHERE key = ? AND claim IS NULL AND state = 'waiting'"
    return bool(await tx.change(sql, claim, key))


async def settle(tx: Writer, key: str, fate: Fate, answer: dict[str, Any] | None = None) -> None:
    sql = f"UPDATE forwarded SET state = ?, answer = coalesce(?, answer) WHERE key = ? AND {_OPEN}"
    await tx.change(sql, fate, answer, key)
