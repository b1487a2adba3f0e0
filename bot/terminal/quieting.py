"""Verbs for maintenance scripts: mute, unmute, pause and unpause."""

import uuid
from typing import Annotated

import typer

from actions.base import clock
from actions.health import mutes
from actions.jobs import quieting, schedules, scope
from actions.jobs.quieting import Asker
from actions.jobs.scope import Scope
from bot.app import App
from bot.fleet.settings import FleetSettings
from bot.terminal import completion, panels
from bot.terminal.elsewhere import on_a_machine
from bot.terminal.verb import note_in_audit, who, with_app
from bot.texts import quieting as texts

verbs = typer.Typer()

JobWords = list[str] | None


async def mute(
    app: App,
    words: Annotated[
        JobWords, typer.Argument(metavar="[JOB] [DURATION]", autocompletion=completion.JOB)
    ] = None,
) -> int:
    """Hold back the alerts of a job, or of all, for an hour or as long as you say.

    Example: `runvigil mute backup db 2h`
    """
    if (exit_status := await on_a_machine(app, "mute", *words or ())) is not None:
        return exit_status
    meant, seconds = await scope.of_a_mute(app.store.read, app.settings.catalogue, words or [])
    await quieting.mute(app.store, meant, seconds, _asker(app), clock.now().at)
    return await _report_a_mute(app, "mute", words, meant)


async def unmute(
    app: App,
    words: Annotated[
        JobWords, typer.Argument(metavar="[JOB]", autocompletion=completion.JOB)
    ] = None,
) -> int:
    """End the mute of a job, or every mute. What is still wrong is then told.

    Example: `runvigil unmute backup`
    """
    if (exit_status := await on_a_machine(app, "unmute", *words or ())) is not None:
        return exit_status
    meant = await scope.of_an_unmute(app.store.read, app.settings.catalogue, words or [])
    await quieting.unmute(app.store, meant, _asker(app), clock.now().at)
    return await _report_a_mute(app, "unmute", words, meant)


async def pause(
    app: App,
    words: Annotated[
        JobWords,
        typer.Argument(metavar="[ACTION] [DURATION]", autocompletion=completion.SCHEDULED_ACTION),
    ] = None,
) -> int:
    """Hold the schedule of an action, or of all, until unpause or as long as you say.

    Example: `runvigil pause backup 2h`
    """
    if (exit_status := await on_a_machine(app, "pause", *words or ())) is not None:
        return exit_status
    meant, seconds = scope.of_a_pause(
        app.settings.catalogue, words or [], bool(app.settings.of(FleetSettings).fleet)
    )
    await quieting.pause(app.store, meant, seconds, _asker(app), clock.now().at)
    return await _report_a_pause(app, "pause", words, meant)


async def unpause(
    app: App,
    words: Annotated[
        JobWords, typer.Argument(metavar="[ACTION]", autocompletion=completion.SCHEDULED_ACTION)
    ] = None,
) -> int:
    """Let the schedule of an action, or of all, go on.

    Example: `runvigil unpause backup`
    """
    if (exit_status := await on_a_machine(app, "unpause", *words or ())) is not None:
        return exit_status
    meant = scope.of_an_unpause(app.settings.catalogue, words or [])
    await quieting.unpause(app.store, meant, _asker(app), clock.now().at)
    return await _report_a_pause(app, "unpause", words, meant)


def _asker(app: App) -> Asker:
    return Asker(f"{who()} at the terminal", uuid.uuid4().hex, app.settings.telegram.others())


async def _report_a_mute(app: App, verb: str, words: JobWords, meant: Scope) -> int:
    await note_in_audit(app, " ".join([verb, *(words or [])]), f"{verb}d")
    muted = await mutes.read(app.store.read)
    print(texts.mute(meant.name, meant.targets, muted, app.local_time(), await app.fleet()).text)
    return 0


async def _report_a_pause(app: App, verb: str, words: JobWords, meant: Scope) -> int:
    await note_in_audit(app, " ".join([verb, *(words or [])]), f"{verb}d")
    view = app.local_time()
    upcoming = await schedules.upcoming(app.store.read, app.settings.schedules, view.now)
    print(texts.pause(meant.name, upcoming, view, await app.fleet()).text)
    return 0


for verb in (mute, unmute, pause, unpause):
    verbs.command(verb.__name__, rich_help_panel=panels.MAINTENANCE)(with_app(verb))
