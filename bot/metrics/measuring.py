"""The figures for a scrape, or for `runvigil metrics`."""

from actions.base import clock
from actions.health import mutes
from actions.metrics import figures as metrics
from actions.metrics.figures import Figures
from bot.app import App
from bot.fleet.settings import FleetSettings
from store.problems import FRONT


async def figures(app: App) -> Figures:
    fleet = app.settings.of(FleetSettings).fleet
    silent_after = fleet.silent_after if fleet else None
    waiting, polls = await count_waiting(app), not app.settings.front
    return await metrics.gather(app.store, app.watched, silent_after, waiting, polls)


async def count_waiting(app: App, channel: str = FRONT) -> int:
    """By delivery's own rule. What waits for the end of a mute does not wait for Telegram."""
    from bot.delivery import owed  # Late: a verb that only looks must be quick.

    if (await mutes.read(app.store.read)).ends(clock.now().at):
        from bot.delivery import compose  # noqa: F401 (its wordings say what goes despite a mute)

    return len((await owed.Owed(app.store, channel).read(app.settings.notify.get(channel))).to_send)
