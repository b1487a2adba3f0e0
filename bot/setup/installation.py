"""`runvigil service --install`: only for settings with which the service can really start."""

import asyncio
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from actions.base import atomic, variables
from actions.base.refusal import Refusal
from actions.runs import service_lock
from bot.fleet import extra
from bot.notify import proxies
from bot.notify.notifiers import notifier
from bot.settings import last_good
from bot.settings.model import Settings
from bot.setup import managers
from bot.setup.managers import Manager
from bot.texts import setup as texts

_NOT_SETTINGS = {"RUNVIGIL_CONFIG", "RUNVIGIL_RUN_ID", "RUNVIGIL_RUNS_DIR"}


def install(manager: Manager, file: Path, force: bool) -> Iterator[str]:
    """Yield what there is to tell, as it happens."""
    if unseen := _forget_the_shells_settings():
        yield texts.unseen_by_the_service(unseen)
    settings = last_good.as_written(file).settings
    settings.check_can_serve()
    if settings.fleet or settings.is_a_machine:
        extra.check()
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
    yield texts.unit_written(manager.file)
    if denied := _in_denied_folders(manager, file, settings):
        yield texts.denied_to_the_service(denied)
    if manager.name == "launchd":
        yield texts.LIMITS_OF_MACOS
    manager.start()
    yield texts.handed_over(manager.name, manager.outlives_logout(), manager.log_command)


def _in_denied_folders(manager: Manager, file: Path, settings: Settings) -> list[str]:
    needed = {"runvigil itself": Path(sys.prefix), "the settings": file}
    needed["the state folder"] = settings.state_dir
    needed |= {f"actions.{name}.cwd": action.cwd for name, action in settings.actions.items()}
    return [
        what
        for what, path in needed.items()
        if any(map(path.is_relative_to, manager.denied_folders()))
    ]


def _forget_the_shells_settings() -> list[str]:
    """So that the settings load here as they will for the service."""
    names = sorted({name for name in os.environ if variables.is_ours(name)} - _NOT_SETTINGS)
    for name in names:
        del os.environ[name]
    return names
