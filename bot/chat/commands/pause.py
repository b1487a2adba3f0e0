"""/pause and /unpause: hold an action's schedule, and let it go on."""

from actions.base import clock
from actions.health.mutes import EVERYTHING
from actions.jobs import quieting, schedules, scope
from bot.app import App
from bot.chat.control import asker_within
from bot.chat.registry import Command, MenuLine
from bot.chat.replies import Ask, Remark, Reply, WhichAction
from bot.notify.draft import Draft
from bot.notify.wording import wording
from bot.texts import quieting as texts
from bot.texts.message import Message
from store.outbox import Notice


class PauseChanged(Notice, kind="schedule"):
    action: str | None


async def _has_schedules(app: App) -> bool:
    return bool(app.settings.schedules)


@Command("pause", MenuLine(90, "hold a schedule", _has_schedules), None, has_effect=True)
async def _pause(app: App, ask: Ask) -> Reply:
    if ask.subject is None:
        names = await _on_offer(app, paused=False)
        return Reply(WhichAction("pause", names, ask.skip) if names else Remark("no pause"))
    meant, seconds = scope.of_a_pause(
        app.settings.catalogue, ask.words[1:], bool(app.settings.fleet)
    )
    await quieting.pause(app.store, meant, seconds, asker_within(app, ask, meant), clock.now().at)
    return Reply(PauseChanged(meant.name))


@Command("unpause", MenuLine(91, "end a pause", _has_schedules), None, has_effect=True)
async def _unpause(app: App, ask: Ask) -> Reply:
    if ask.subject is None:
        names = await _on_offer(app, paused=True)
        return Reply(WhichAction("unpause", names, ask.skip) if names else Remark("no unpause"))
    meant = scope.of_an_unpause(app.settings.catalogue, ask.words[1:])
    await quieting.unpause(app.store, meant, asker_within(app, ask, meant), clock.now().at)
    return Reply(PauseChanged(meant.name))


async def _on_offer(app: App, paused: bool) -> list[str]:
    times = await schedules.upcoming(app.store.read, app.settings.schedules, clock.now().at)
    names = sorted(time.action for time in times if time.paused == paused)
    fleet = await app.fleet() if paused else None
    return [*[EVERYTHING] * bool(names[1:]), *names, *(fleet.held("paused") if fleet else ())]


@wording(PauseChanged)
async def _word(d: Draft, changed: PauseChanged) -> Message:
    return texts.pause(changed.action, await d.upcoming(), d.view, await d.app.fleet())
