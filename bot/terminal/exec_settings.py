"""What `exec` does about settings that it cannot read: it runs if that is safe, and says so."""

import re
import sys
from contextlib import suppress
from dataclasses import replace

from actions.base import clock, variables
from actions.catalogue.launch import Inputs, Launch
from actions.problems import faults
from actions.problems.faults import SETTINGS
from actions.runs import service_lock
from bot.app import App
from bot.terminal.verb import warn_of
from store import problems
from store.errors import StoreError

_ASSIGNED = re.compile(r"(?:^|[;&(\n]) *(\w+)=(?![^;&(\n]*\$\{?\1\b)|\bfor +(\w+) ", re.ASCII)
_SET_BY_A_SHELL = {"RANDOM", "PPID", "SECONDS"}
_OF_A_LINE = {
    "advice": "It may lack its env. Such a line runs, unless it uses a variable that is not set.",
    "can_be_dismissed": True,
}


async def despite_a_fault(app: App, launch: Launch, is_a_cron_line: bool) -> Launch:
    """The launch to start. It fails instead if its command would miss a variable."""
    unread = None
    if fault := app.settings_fault:
        unread = None if fault.has_last_good else fault.problem
        if unread or not (is_a_cron_line and await _service_tells_of(app, fault.problem)):
            warn_of(fault, app.settings)  # Else cron would mail what the chat has heard.
    if unread or launch.action.env_file:
        launch = await Inputs().read(launch)
    if (error := launch.launch_error) and error.startswith("env_file:"):
        print(f"runvigil: exec goes without its {error}", file=sys.stderr)
        launch, unread = replace(launch, launch_error=None), unread or error
    with suppress(StoreError):  # The start of the run will say what is wrong with the store.
        await _record(app, unread)
    if unread and (name := _first_unset(launch)):
        why = f"its command uses ${name[:60]}, which is not set, and its settings could not be read"
        return replace(launch, launch_error=launch.launch_error or why)
    return launch


async def _service_tells_of(app: App, problem: str) -> bool:
    fault = await faults.of(app.store.read, SETTINGS)
    return bool(fault and fault.reason == problem) and service_lock.is_served(app.store.folder)


async def _record(app: App, unread: str | None) -> None:
    """The service cannot know of it, since the line may name another file."""
    file, now = app.settings.file, clock.now().at
    own = ascii(str(file))
    key = f"env_file of {own}" if unread and unread.startswith("env_file:") else own
    known = await problems.about(app.store.read, faults.subject_of(SETTINGS))
    known = [each for each in known if each.key.endswith(own)]
    if unread and await _service_tells_of(app, unread):
        unread = None
    if [(each.key, each.reason) for each in known] == ([(key, unread)] if unread else []):
        return
    async with app.store.write() as tx:
        if unread:
            headline = (
                f"An exec line could not read all of its settings, {file.name if file else 'none'}"
            )
            found = faults.fault(SETTINGS, unread, now, headline=headline, **_OF_A_LINE)
            await faults.note(tx, replace(found, key=key))
        for fixed in known:
            if not (unread and fixed.key == key):
                how = "all clear: an exec line has read its settings again"
                await faults.note_success(tx, SETTINGS, now, how, fixed.key)


def _first_unset(launch: Launch) -> str | None:
    argv = launch.action.argv
    assigned = ("".join(groups) for word in argv for groups in _ASSIGNED.findall(word))
    known = {*launch.environment, *assigned, *_SET_BY_A_SHELL}
    used = (name for word in argv for name in variables.used_in(word))
    return next((name for name in used if name not in known and not variables.is_ours(name)), None)
