"""`runvigil service --install`: only for settings with which the service can really start."""

import asyncio
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from actions.base import atomic, variables
from actions.base.refusal import Refusal
from actions.runs import service_lock
from bot.delivery import proxies
from bot.delivery.notifiers import notifier
from bot.service import features
from bot.settings import last_good
from bot.settings.model import Settings
from bot.setup import managers
from bot.setup.managers import Manager

_NOT_SETTINGS = {"RUNVIGIL_CONFIG", "RUNVIGIL_RUN_ID", "RUNVIGIL_RUNS_DIR"}
_LIMITS_OF_MACOS = (
    "Note: from macOS 15, a launchd agent and its jobs are kept off the local network, unless\n"
    "Python is allowed under Privacy & Security > Local Network. And macOS hides the environment\n"
    "of Apple's own programs, so one that a job detaches may be left running."
)


def install(manager: Manager, file: Path, force: bool) -> Iterator[str]:
    """Install and start the service. Yield each message for the owner as it happens."""
    if unseen := _drop_the_shells_variables():
        yield (
            "Note: the service reads the settings and their .env, "
            f"and will not see this shell's {', '.join(unseen)}."
        )
    settings = last_good.as_written(file).settings
    settings.check_can_serve()
    for refusal in features.mend(settings):
        raise refusal
    proxies.check()
    asyncio.run(notifier.check(settings.notify))
    definition = managers.definition_for(manager, file)
    if not manager.file.exists() and service_lock.is_served(settings.state_dir):
        cause = "runvigil serve is already running on this state folder"
        raise Refusal(cause, "Stop it, then install again. Its runs will go on.")
    if manager.file.exists() and manager.file.read_bytes() != definition.encode() and not force:
        cause = f"{manager.file} exists with other content, and nothing was changed"
        raise Refusal(cause, "runvigil service prints the new one; --force puts it in place.")
    manager.file.parent.mkdir(parents=True, exist_ok=True)
    atomic.write(manager.file.resolve(), definition.encode())
    yield f"Wrote {manager.file}"
    if denied := _in_denied_folders(manager, file, settings):
        yield (
            "Warning: macOS keeps a launchd agent out of ~/Documents, ~/Desktop and ~/Downloads.\n"
            f"Move these elsewhere, then install again: {', '.join(denied)}."
        )
    if manager.name == "launchd":
        yield _LIMITS_OF_MACOS
    manager.start()
    lasting = "It outlives a logout and starts at boot: lingering is on."
    if trouble := manager.logout_warning():
        lasting = "Warning: {}. {}".format(*trouble)
    yield f"{manager.name} has taken over the service.\n{lasting}"
    yield f"Check it with: runvigil doctor\nIts log: {manager.log_command}"


def _in_denied_folders(manager: Manager, file: Path, settings: Settings) -> list[str]:
    needed = {"runvigil itself": Path(sys.prefix), "the settings": file}
    needed["the state folder"] = settings.state_dir
    needed |= {f"actions.{name}.cwd": action.cwd for name, action in settings.actions.items()}
    return [
        what
        for what, path in needed.items()
        if any(map(path.is_relative_to, manager.denied_folders()))
    ]


def _drop_the_shells_variables() -> list[str]:
    """Unset our variables, so that the settings load as for the service. Return their names."""
    names = sorted({name for name in os.environ if variables.is_ours(name)} - _NOT_SETTINGS)
    for name in names:
        del os.environ[name]
    return names
