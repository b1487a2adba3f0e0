"""/pause and /unpause: hold an action's schedule, and let it go on."""

from actions.jobs import schedules
from bot.app import App
from bot.chat.control import permitted
from bot.chat.registry import Command, MenuLine
from bot.chat.replies import Ask, Remark, Reply, WhichAction
from bot.notify.draft import Draft
from bot.notify.wording import wording
from bot.texts.message import Message, line, message
from store.outbox import Notice


class PauseChanged(Notice, kind="schedule"):
    action: str


async def _has_schedules(app: App) -> bool:
    return bool(app.settings.schedules)


@Command("pause", MenuLine(90, "hold a schedule", _has_schedules), 1, has_effect=True)
@Command("unpause", MenuLine(91, "resume a schedule", _has_schedules), 1, has_effect=True)
async def _pause(app: App, ask: Ask) -> Reply:
    catalogue, pausing = app.settings.catalogue, ask.words[0] == "pause"
    if ask.subject is None:
        times = await schedules.upcoming(app.store.read, app.settings.schedules, 0)
        names = [time.action for time in times if time.paused != pausing]
        none = Remark("no pause" if pausing else "no unpause")
        return Reply(WhichAction(ask.words[0], names, ask.skip) if names else none)
    name = permitted(app, ask, catalogue.find(ask.subject))
    await schedules.set_paused(app.store, catalogue, name, pausing)
    return Reply(PauseChanged(name))


@wording(PauseChanged)
async def _word(d: Draft, changed: PauseChanged) -> Message:
    action = changed.action
    is_paused = any(time.paused for time in await d.upcoming() if time.action == action)
    held = f"{action} will not start on its schedule until you /unpause it."
    said = message(line(held if is_paused else f"{action} runs on its schedule again."))
    return await d.with_schedules(said, action)
