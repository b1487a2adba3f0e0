"""The ledger's part in pruning and in a restore."""

from actions.runs.recovery import StoreLost
from store import ledger
from store.database import Writer


async def prune(tx: Writer, before: float, now: float, limit: int) -> int:
    return await ledger.forget_ended(tx, before, limit)


async def restore(tx: Writer, told: StoreLost, home: str, now: float) -> StoreLost:
    await ledger.skip_what_was_due(tx, now)
    return told
