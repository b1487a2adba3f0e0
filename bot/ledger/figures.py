"""What the ledger adds to the metrics."""

from actions.base import clock
from actions.ledger import judge
from bot.app import App
from store import ledger


async def figures(app: App) -> dict[str, int]:
    entries, now = await ledger.still_open(app.store.read), clock.now()
    stalled = sum(judge.standing(entry, now).stall is not None for entry in entries)
    return {"entries_open": len(entries), "entries_stalled": stalled}
