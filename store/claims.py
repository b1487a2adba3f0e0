"""What a machine keeps of its hub's requests, so that each is carried out once."""

import secrets
from dataclasses import dataclass
from typing import Any

from store.database import Reader, Writer


@dataclass(frozen=True, slots=True)
class RequestClaim:
    key: str
    token: str
    """A copy of this store that was made earlier would make another."""
    at: float
    outcome: dict[str, Any] | None = None
    run: int | None = None


async def get(db: Reader, key: str) -> RequestClaim | None:
    return await db.one(RequestClaim, "FROM claims WHERE key = ?", key)


async def make(tx: Writer, key: str, now: float) -> RequestClaim:
    if (claim := await get(tx, key)) is None:
        await tx.insert("claims", claim := RequestClaim(key, secrets.token_hex(16), now))
    return claim


async def conclude(tx: Writer, key: str, outcome: dict[str, Any], run: int | None) -> None:
    await tx.change("UPDATE claims SET outcome = ?, run = ? WHERE key = ?", outcome, run, key)
