"""What a check of `doctor` is, what it looks at, and what one check learns for the next.

A feature lists its own in `bot/NAME/checks.py`, as `CHECKS: list[Check]`. They run whether or not
the feature is set up, and yield nothing where there is nothing to check.
"""

import os
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal, TypeVar

import psutil

from actions.base import owner_files
from actions.catalogue.action import Action
from actions.runs import service_lock
from bot.app import App
from bot.delivery.api import Api
from bot.settings import loading
from bot.settings.model import Settings
from bot.setup import managers
from bot.setup.diagnosis import Diagnosis

A = TypeVar("A", bound=Action)

RELATIVE_PATHS = "A relative path starts at the folder of the settings."
INSTALL = "runvigil service --install"


@dataclass(frozen=True, slots=True)
class SearchPath:
    """A PATH, and whose it is."""

    value: str
    owner: Literal["running service", "installed service", "shell", "action"]

    def of(self, action: Action) -> "SearchPath":
        own = action.env.get("PATH")
        with suppress(owner_files.UnreadableFile):
            own = own or action.read_env_file().get("PATH")
        return SearchPath(own, "action") if own else self

    def lacks(self, who: str, program: str, needed_by: Path | None = None) -> Diagnosis:
        named = f"{program}, which {needed_by.name} needs," if needed_by else program
        remedy = "Install it, or give its full path"
        if " " in program:
            remedy = 'There is no shell: give each word by itself, as in ["df", "-h"]'
        elif "service" in self.owner:
            remedy += f", or pass on this shell's PATH with: {INSTALL} --force"
        return Diagnosis("error", f"{who}: {named} is not on the {self.owner}'s PATH", remedy)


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

    def actions(self, kind: type[A]) -> dict[str, A]:
        return {name: a for name, a in self.settings.actions.items() if isinstance(a, kind)}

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


@dataclass(frozen=True, slots=True)
class Check:
    name: str
    """It appears in the JSON. Several checks may share one."""
    run: Callable[[CheckContext], AsyncIterator[Diagnosis]]
    """It may raise a Refusal, which is shown as an error."""
    before: str = "unit"
    """For a feature's check: the name of the core's check that it precedes."""


def _environment_of_service(state_dir: Path) -> dict[str, str] | None:
    lock = state_dir.resolve() / service_lock.SERVICE_LOCK
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if "serve" in process.cmdline() and str(lock) in [f.path for f in process.open_files()]:
                return process.environ()
    return None
