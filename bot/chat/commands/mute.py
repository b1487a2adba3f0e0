"""/mute and /pause hold back a job's news or its schedule, and /unmute and /unpause undo that."""

from actions.base import clock
from actions.health import mutes
from actions.health.mutes import EVERYTHING
from actions.jobs import quieting, schedules, scope
from bot.app import App
from bot.chat.control import asker_within
from bot.chat.registry import Command, MenuLine
from bot.chat.replies import Ask, Remark, Reply, WhichAction
from bot.chat.rights import offered_to
from bot.delivery.compose import Draft, reader
from bot.fleet.settings import FleetSettings
from bot.texts import quieting as texts
from bot.texts import replies
from bot.texts.message import Message
from store.outbox import Notice

_MOST_OF_A_FLEET = 100


class MuteChanged(Notice, kind="mute"):
    name: str | None
    targets: list[str]


class WhichJob(Notice, kind="which_job"):
    verb: str
    names: list[str]
    skip: int


@Command("mute", MenuLine(85, "hold back alerts"), None, has_effect=True)
async def _mute(app: App, ask: Ask) -> Reply:
    if _may_be_a_stray_tap(ask):
        return Reply(WhichJob("mute", await _worth_muting(app, ask), ask.skip))
    meant, seconds = await scope.of_a_mute(app.store.read, app.settings.catalogue, ask.words[1:])
    await quieting.mute(
        app.store, meant, seconds, asker_within(app, ask, meant, controls_it=False), clock.now().at
    )
    return Reply(MuteChanged(meant.name, meant.targets))


@Command("unmute", MenuLine(86, "end a mute"), None, has_effect=True)
async def _unmute(app: App, ask: Ask) -> Reply:
    if _may_be_a_stray_tap(ask):
        names = await _muted(app)
        return Reply(
            WhichJob("unmute", names, ask.skip) if names else MuteChanged(None, [EVERYTHING])
        )
    meant = await scope.of_an_unmute(app.store.read, app.settings.catalogue, ask.words[1:])
    await quieting.unmute(
        app.store, meant, asker_within(app, ask, meant, controls_it=False), clock.now().at
    )
    return Reply(MuteChanged(meant.name, meant.targets))


def _may_be_a_stray_tap(ask: Ask) -> bool:
    """A tap sends a command bare. One that comes bare from a hub has named this machine there."""
    return ask.subject is None and ask.via is None


async def _worth_muting(app: App, ask: Ask) -> list[str]:
    """Everything, then the jobs that are wrong, then the actions and the cron lines."""
    known, _ = await app.jobs_everywhere(most=_MOST_OF_A_FLEET)
    wrong = [each.name for each in known if each.is_wrong and each.job.kind != "one-off"]
    lines = [each.name for each in known if each.job.is_a_line]
    return [*dict.fromkeys([EVERYTHING, *wrong, *offered_to(app, ask), *lines])]


async def _muted(app: App) -> list[str]:
    """Everything, then each narrower mute that holds. Empty if none does."""
    own, fleet = await app.mutes_by_name(), await app.fleet()
    theirs = [*fleet.held("muted")][:_MOST_OF_A_FLEET] if fleet else []
    return [*[EVERYTHING] * bool(own), *sorted(own.keys() - {EVERYTHING}), *theirs]


reader(WhichJob)(lambda d, n: replies.which_job(n.names, n.verb, n.skip))


@reader(MuteChanged)
async def _word(d: Draft, changed: MuteChanged) -> Message:
    muted, fleet = await mutes.read(d.app.store.read), await d.app.fleet()
    return texts.mute(changed.name, changed.targets, muted, d.time, fleet)


class PauseChanged(Notice, kind="schedule"):
    action: str | None


async def _has_schedules(app: App) -> bool:
    return bool(app.settings.schedules)


@Command("pause", MenuLine(90, "hold a schedule", _has_schedules), None, has_effect=True)
async def _pause(app: App, ask: Ask) -> Reply:
    if ask.subject is None:
        names = await _on_offer(app, paused=False)
        return Reply(WhichAction("pause", names, ask.skip) if names else Remark("no pause"))
    is_a_hub = bool(app.settings.of(FleetSettings).fleet)
    meant, seconds = scope.of_a_pause(app.settings.catalogue, ask.words[1:], is_a_hub)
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


@reader(PauseChanged)
async def _word_a_pause(d: Draft, changed: PauseChanged) -> Message:
    return texts.pause(changed.action, await d.upcoming(), d.time, await d.app.fleet())
