"""What the checks look at, and what one of them learns for the next."""

import os
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import psutil

from actions.catalogue.checks import Installation, SearchPath
from actions.runs import service_lock
from bot.app import App
from bot.delivery.api import Api
from bot.settings import loading
from bot.settings.model import Settings
from bot.setup import managers


@dataclass
class CheckContext:
    settings: Settings
    resources: AsyncExitStack
    manager: managers.Manager = field(default_factory=managers.choose)
    app: App | None = None
    """Set once the database has opened."""
    api: Api | None = None
    """Set once Telegram has accepted the token."""

    @property
    def file(self) -> Path:
        return loading.locate(self.settings.file)

    @property
    def is_served(self) -> bool:
        return service_lock.is_served(self.settings.state_dir)

    @property
    def installation(self) -> Installation:
        settings = self.settings
        return Installation(settings.catalogue, self.search_path, self.file, settings.state_dir)

    @cached_property
    def unit_environment(self) -> dict[str, str]:
        """Empty unless a unit is installed for these very settings."""
        environment = self.manager.installed_environment()
        named = environment.get("RUNVIGIL_CONFIG")
        return environment if named and Path(named).resolve() == self.file.resolve() else {}

    @cached_property
    def search_path(self) -> SearchPath:
        """Where the service looks for programs, or would."""
        if self.is_served and (running := _environment_of_service(self.settings.state_dir)):
            return SearchPath(running.get("PATH", os.defpath), "running service")
        if "PATH" in self.unit_environment:
            return SearchPath(self.unit_environment["PATH"], "installed service")
        return SearchPath(os.environ.get("PATH", os.defpath), "shell")


def _environment_of_service(state_dir: Path) -> dict[str, str] | None:
    lock = state_dir.resolve() / service_lock.SERVICE_LOCK
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if "serve" in process.cmdline() and str(lock) in [f.path for f in process.open_files()]:
                return process.environ()
    return None
