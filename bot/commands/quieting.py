"""mute and pause hold back a job's alerts or its schedule, and unmute and unpause undo that."""

from actions.base import clock
from actions.health import mutes
from actions.health.mutes import EVERYTHING
from actions.jobs import control, scope
from actions.jobs.control import Asker
from actions.jobs.scope import Scope
from bot.app import App
from bot.commands import completion, panels
from bot.commands.contract import Argument, Command, MenuLine, Request, Verb
from bot.commands.results import Answer, Question, Result, remark
from bot.commands.rights import offered_to, permitted
from bot.commands.starting import which_action
from bot.texts import quieting as texts
from bot.texts import replies
from bot.views import jobs_everywhere, mutes_by_name, sections_of

_VERB = Verb(panels.MAINTENANCE, has_json=False)
_MOST_FROM_OUTSIDE = 100


def _has_schedules(app: App) -> bool:
    return bool(app.settings.schedules)


@Command(
    "mute",
    [Argument("[JOB] [DURATION]", completion.JOB, many=True)],
    MenuLine(85, "hold back alerts"),
    _VERB,
    open_to_a_hub=True,
)
async def mute(app: App, request: Request) -> Result:
    """Hold back the alerts of a job, or of all, for an hour or as long as you say.

    Example: `runvigil mute backup db 2h`
    """
    if _may_be_a_stray_tap(request):
        known, _ = await jobs_everywhere(app, most=_MOST_FROM_OUTSIDE)
        wrong = [each.name for each in known if each.is_wrong and each.job.kind != "one-off"]
        lines = [each.name for each in known if each.job.is_a_line]
        return _which_job(request, [EVERYTHING, *wrong, *offered_to(app, request), *lines])
    catalogue = app.settings.catalogue
    meant, seconds = await scope.of_a_mute(app.store.read, catalogue, request.words[1:])
    await control.mute(app.store, meant, seconds, _asker(app, request, meant), clock.now().at)
    return await _mute_as_it_stands(app, request, meant.name, meant.targets)


@Command(
    "unmute",
    [Argument("[JOB]", completion.JOB, many=True)],
    MenuLine(86, "end a mute"),
    _VERB,
    open_to_a_hub=True,
)
async def unmute(app: App, request: Request) -> Result:
    """End the mute of a job, or every mute. What is still wrong is then told.

    Example: `runvigil unmute backup`
    """
    if _may_be_a_stray_tap(request):
        own = await mutes_by_name(app)
        theirs = [name for each in await sections_of(app) for name in each.muted]
        names = [*[EVERYTHING] * bool(own), *sorted(own), *theirs[:_MOST_FROM_OUTSIDE]]
        if names:
            return _which_job(request, names)
        return await _mute_as_it_stands(app, request, None, [EVERYTHING])
    meant = await scope.of_an_unmute(app.store.read, app.settings.catalogue, request.words[1:])
    await control.unmute(app.store, meant, _asker(app, request, meant), clock.now().at)
    return await _mute_as_it_stands(app, request, meant.name, meant.targets)


@Command(
    "pause",
    [Argument("[ACTION] [DURATION]", completion.SCHEDULED_ACTION, many=True)],
    MenuLine(90, "hold a schedule", _has_schedules),
    _VERB,
    open_to_a_hub=True,
)
async def pause(app: App, request: Request) -> Result:
    """Hold the schedule of an action, or of all, until unpause or as long as you say.

    Example: `runvigil pause backup 2h`
    """
    if request.subject is None and not request.is_local:
        return await _which_schedule(app, request, paused=False)
    sees_others = any(each.reach for each in await sections_of(app))
    meant, seconds = scope.of_a_pause(app.settings.catalogue, request.words[1:], sees_others)
    asker = _asker(app, request, meant, controls_it=True)
    await control.pause(app.store, meant, seconds, asker, clock.now().at)
    return await _pause_as_it_stands(app, request, meant)


@Command(
    "unpause",
    [Argument("[ACTION]", completion.SCHEDULED_ACTION, many=True)],
    MenuLine(91, "end a pause", _has_schedules),
    _VERB,
    open_to_a_hub=True,
)
async def unpause(app: App, request: Request) -> Result:
    """Let the schedule of an action, or of all, go on.

    Example: `runvigil unpause backup`
    """
    if request.subject is None and not request.is_local:
        return await _which_schedule(app, request, paused=True)
    meant = scope.of_an_unpause(app.settings.catalogue, request.words[1:])
    asker = _asker(app, request, meant, controls_it=True)
    await control.unpause(app.store, meant, asker, clock.now().at)
    return await _pause_as_it_stands(app, request, meant)


def _may_be_a_stray_tap(request: Request) -> bool:
    """A tap sends a command bare. One that comes bare from a hub has named this machine there."""
    return request.subject is None and request.chat is not None and request.via is None


def _which_job(request: Request, names: list[str]) -> Result:
    which = replies.which_job([*dict.fromkeys(names)], request.words[0], request.skip)
    return Question(which, label="which_job")


async def _which_schedule(app: App, request: Request, paused: bool) -> Result:
    own = sorted(time.action for time in await app.upcoming() if time.paused == paused)
    theirs = [name for each in await sections_of(app) for name in each.paused] if paused else []
    names = [*[EVERYTHING] * bool(own[1:]), *own, *theirs]
    return which_action(app, request, names) if names else remark(f"no {request.words[0]}")


def _asker(app: App, request: Request, meant: Scope, *, controls_it: bool = False) -> Asker:
    """Who asks, if they are an operator of all that is meant."""
    for action in meant.actions:
        permitted(app, request, action, controls_it=controls_it)
    name = f"{request.first_name[:30]} ({request.user})" if request.user else request.who
    if request.via:
        return Asker(name, request.key, [] if request.via.is_from_the_alert_chat else [None])
    name = f"{name} at the terminal" if request.is_local else name
    return Asker(name, request.key, app.settings.telegram.others(request.chat, request.topic))


async def _mute_as_it_stands(
    app: App, request: Request, name: str | None, targets: list[str]
) -> Result:
    muted, sections = await mutes.read(app.store.read), await sections_of(app)
    said = texts.mute(name, targets, muted, app.local_time(), sections)
    return Answer(said, label="mute", audited=_audited(request))


async def _pause_as_it_stands(app: App, request: Request, meant: Scope) -> Result:
    said = texts.pause(meant.name, await app.upcoming(), app.local_time(), await sections_of(app))
    return Answer(said, label="schedule", audited=_audited(request))


def _audited(request: Request) -> tuple[str, str]:
    return " ".join(request.words), f"{request.words[0]}d"
