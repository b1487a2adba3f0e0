"""What a driver was asked to do, and its two ways to speak: the transcript and its progress."""

import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from actions.catalogue.launch import Launch
from actions.driver.trouble import outlast
from actions.runs.folder import PROGRESS, RunFolder, Spec
from store import wakeup
from store.pinned import PinnedFolder
from store.report import Cause, Report

NO_NEWS = Report()


@dataclass
class Failure(Exception):
    cause: Cause
    reason: str | None
    """Our own words. None where the exit status says it all."""
    quote: str | None = None
    """The worker's words, which follow ours and are only ever shown as code."""
    quote_withheld: bool = False
    """The quote is output, and the action does not share its output."""
    status: int | None = None


@dataclass(frozen=True, slots=True)
class Proved:
    artifact: str | None = None
    matched: bool = False
    status: int | None = 0


class OwnFolder(RunFolder):
    """The driver's folder, wherever it is moved to."""

    def __init__(self, path: str) -> None:
        self._pinned = PinnedFolder(path)

    @property
    def path(self) -> Path:
        return Path(self._pinned.path)

    def leave_answer(self, text: str) -> None:
        outlast(super().leave_answer, text)


class DriverContext:
    def __init__(self, folder: RunFolder, spec: Spec, launch: Launch) -> None:
        self.folder = folder
        self.spec = spec
        self.launch = launch
        self.progress = self._written = Report()

    @property
    def state_dir(self) -> Path:
        return self.folder.path.parents[1]

    @property
    def earlier_folder(self) -> RunFolder | None:
        """That of the run which this one resumes."""
        return self.folder_of(self.launch.resumes.run) if self.launch.resumes else None

    def folder_of(self, number: int) -> RunFolder:
        return RunFolder.of(self.state_dir, number)

    def report(self, news: Report = NO_NEWS) -> None:
        """Never holds up the worker: what a full disk will not take goes with the next report."""
        self.progress = self.progress.updated(news)
        with suppress(OSError):
            self.write_progress()

    def write_progress(self) -> None:
        if self.progress != self._written:
            self.folder.write(PROGRESS, self.progress.stored())
            if self._written == Report():
                wakeup.wake(str(self.state_dir / wakeup.SERVICE_WAKEUP), self.folder.path.name)
            self._written = self.progress


def pass_on(output: bytes) -> None:
    sys.stdout.buffer.write(output)
    sys.stdout.buffer.flush()


def say(text: str) -> bytes:
    """Write a line to the transcript, and return it as it was written."""
    pass_on(line := f"{text.rstrip()}\n".encode(errors="replace") if text.strip() else b"")
    return line
