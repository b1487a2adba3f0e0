"""What a driver was asked to do and what it reports, as typed records."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from actions.catalogue.launch import Launch
from actions.driver import proof
from actions.driver.own_folder import OwnFolder
from actions.driver.own_run import OwnRun
from actions.driver.retrying import keep_trying
from actions.keeper import files
from actions.runs.folder import RunFolder, Spec
from store import codec, wakeup
from store.report import Report

NO_NEWS = Report()


class DriverContext:
    def __init__(self, own_run: OwnRun, spec: Spec, launch: Launch) -> None:
        self.own_run = own_run
        self.folder = OwnFolder(own_run.folder)
        self.spec = spec
        self.launch = launch
        self.progress = Report(cautions=spec.cautions)
        self._held_for: set[int] = set()

    @property
    def state_dir(self) -> Path:
        return self.folder.path.parents[1]

    @property
    def earlier_folder(self) -> RunFolder | None:
        """The folder of the run that this one resumes."""
        return self.folder_of(self.launch.resumes.run) if self.launch.resumes else None

    def folder_of(self, number: int) -> RunFolder:
        return RunFolder.of(self.state_dir, number)

    def report(self, news: Report = NO_NEWS) -> None:
        self.progress = self.progress.updated(news)
        self.own_run.report(codec.dump(self.progress, defaults=False))

    def amend(self, **facts: Any) -> None:
        """Like `report`, but None clears a field."""
        self.progress = replace(self.progress, **facts)
        self.report()

    def hold(self, run: int, waits: bool) -> None:
        """Pause this run's deadline while any `run` waits: this one, or a child."""
        was_held, hold = bool(self._held_for), self.folder.path / files.HOLD
        (self._held_for.add if waits else self._held_for.discard)(run)
        if was_held == bool(self._held_for):
            return
        if waits:
            keep_trying(hold.touch)
        else:
            hold.unlink(missing_ok=True)
        wakeup.wake(str(self.folder.path / files.WAKEUP))

    @contextmanager
    def on_hold(self) -> Iterator[None]:
        self.hold(self.folder.number, waits=True)
        try:
            yield
        finally:
            self.hold(self.folder.number, waits=False)

    def write_progress(self) -> None:
        """Write the report, and raise on a full disk, which `report` ignores."""
        self.own_run.write_progress()


def load(own_run: OwnRun) -> tuple[DriverContext, Launch]:
    """Return the arguments of a kind's `drive`. Raises ValueError for an invalid spec."""
    proof.load_checks(changes=True, findings=True)
    spec = Spec.model_validate(own_run.spec)
    launch = import_module("actions.kinds.loading").thaw(spec.job).with_environment(os.environ)
    return DriverContext(own_run, spec, launch), launch
