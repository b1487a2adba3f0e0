"""What `exec` does about settings that it cannot read: it runs if that is safe, and says so."""

import re
import sys
from contextlib import suppress
from dataclasses import replace

from actions.base import clock, variables
from actions.base.durations import HOUR
from actions.catalogue.inputs import Inputs
from actions.catalogue.launch import Launch
from actions.runs import service_health, service_lock
from bot.app import App
from bot.cli.verb import warn_of
from bot.settings.salvage import UnreadByExec
from store import marks, outbox
from store.errors import StoreError

_ASSIGNED = re.compile(r"(?:^|[;&(\n]) *(\w+)=(?![^;&(\n]*\$\{?\1\b)|\bfor +(\w+) ", re.ASCII)
_SET_BY_A_SHELL = {"RANDOM", "PPID", "SECONDS"}


async def despite_a_slip(app: App, launch: Launch, is_a_cron_line: bool) -> Launch:
    """The launch to start. It fails instead if its command would miss a variable."""
    unread = None
    if slip := app.slip:
        unread = None if slip.has_last_good else slip.problem
        if unread or not (is_a_cron_line and await _service_tells_of(app, slip.problem)):
            warn_of(slip, app.settings)  # Else cron would mail what the chat has heard.
    if unread or launch.action.env_file:
        launch = await Inputs().read(launch)
    if (error := launch.launch_error) and error.startswith("env_file:"):
        print(f"runvigil: exec goes without its {error}", file=sys.stderr)
        launch, unread = replace(launch, launch_error=None), unread or error
    with suppress(StoreError):  # The start of the run will say what is wrong with the store.
        await _tell_once(app, unread)
    if unread and (name := _first_unset(launch)):
        why = f"its command uses ${name[:60]}, which is not set, and its settings could not be read"
        return replace(launch, launch_error=launch.launch_error or why)
    return launch


async def _service_tells_of(app: App, problem: str) -> bool:
    fault = (await service_health.faults(app.store.read)).get(service_health.SETTINGS)
    return bool(fault and fault.why == problem) and service_lock.is_served(app.store.folder)


async def _tell_once(app: App, problem: str | None) -> None:
    """Again only after a line has read that file whole, and then at most once an hour."""
    file, now = app.settings.file, clock.now().at
    key = ascii(str(file))
    if problem == await marks.get(app.store.read, "unread", key):
        return
    if problem is None:
        async with app.store.write() as tx:
            await marks.drop(tx, "unread", key)
        return
    is_news = not await _service_tells_of(app, problem)
    async with app.store.write() as tx:
        await marks.put(tx, "unread", key, problem)
        if is_news:
            notice = UnreadByExec(file.name if file else "none", problem)
            episode = f"{now // HOUR:.0f} {key} {problem}"
            await outbox.post(tx, notice.addressed("settings", now, episode, alert=True))


def _first_unset(launch: Launch) -> str | None:
    argv = launch.action.argv
    assigned = ("".join(groups) for word in argv for groups in _ASSIGNED.findall(word))
    known = {*launch.environment, *assigned, *_SET_BY_A_SHELL}
    used = (name for word in argv for name in variables.used_in(word))
    return next((name for name in used if name not in known and not variables.is_ours(name)), None)
