"""The figures for a scrape, or for `runvigil metrics`."""

from actions.health import mutes
from actions.metrics import Figures
from bot.app import App
from store import outbox


async def figures(app: App) -> Figures:
    return await app.figures(muted_messages=await _count_muted_messages(app))


async def _count_muted_messages(app: App) -> int:
    """By delivery's own rule. They wait for the end of a mute, and not for Telegram."""
    if not (await mutes.read(app.store.read)).ends:
        return 0
    # Late: the wordings are slow to load. They say which notices go despite a mute.
    from bot.notify import compose, quiet  # noqa: F401

    pending = await outbox.pending(app.store.read)
    to_send, _ = await quiet.unmuted(app, pending)
    return len(pending) - len(to_send)
