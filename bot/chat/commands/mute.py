"""/mute and /unmute: hold back the news of a job, or of all, and let it through again."""

from actions.base import clock
from actions.health import mutes
from actions.jobs import quieting, scope
from bot.app import App
from bot.chat.control import asker_within
from bot.chat.registry import Command, MenuLine
from bot.chat.replies import Ask, Reply
from bot.notify.draft import Draft
from bot.notify.wording import wording
from bot.texts import quieting as texts
from bot.texts.message import Message
from store.outbox import Notice


class MuteChanged(Notice, kind="mute"):
    name: str | None
    targets: list[str]


@Command("mute", MenuLine(85, "hold back alerts"), None, has_effect=True)
async def _mute(app: App, ask: Ask) -> Reply:
    meant, seconds = await scope.of_a_mute(app.store.read, app.settings.catalogue, ask.words[1:])
    await quieting.mute(
        app.store, meant, seconds, asker_within(app, ask, meant, controls_it=False), clock.now().at
    )
    return Reply(MuteChanged(meant.name, meant.targets))


@Command("unmute", MenuLine(86, "end a mute"), None, has_effect=True)
async def _unmute(app: App, ask: Ask) -> Reply:
    meant = await scope.of_an_unmute(app.store.read, app.settings.catalogue, ask.words[1:])
    await quieting.unmute(
        app.store, meant, asker_within(app, ask, meant, controls_it=False), clock.now().at
    )
    return Reply(MuteChanged(meant.name, meant.targets))


@wording(MuteChanged)
async def _word(d: Draft, changed: MuteChanged) -> Message:
    return texts.mute(changed.name, changed.targets, await mutes.read(d.app.store.read), d.view)
