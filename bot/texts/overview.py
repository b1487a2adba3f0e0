"""What status shows, as plain data: our own runs and jobs, and a section for each feature."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from actions.jobs.listing import JobStatus
from actions.jobs.schedules import Upcoming
from actions.runs.reconciler import Finding
from bot.texts.message import Button, Line
from store.problems import Problem
from store.runs import Run

MOST_COUNTED = 10_000


@dataclass(frozen=True, slots=True)
class OutsideRun:
    """A run that a feature knows of, and that is not in this machine's store."""

    run_id: str
    state: str
    stage: str
    line: Line
    button: Button
    is_overdue: bool
    heartbeat_at: float | None
    completed_at: float | None
    passed_with: Sequence[str] = ()


@dataclass(frozen=True, slots=True)
class Section:
    """What one feature adds to status, to check and to the replies about mutes and pauses."""

    problems: Sequence[Problem] = ()
    """Those that are not in the store, or not yet."""
    summary: Line | None = None
    """A line of its own."""
    buttons: Sequence[Button] = ()

    # A feature that watches other machines also has these.
    reach: str | None = None
    """How many of them are heard."""
    unseen: str | None = None
    """What is not heard and is no problem. Status does not call that well."""
    runs: Sequence[OutsideRun] = ()
    latest: OutsideRun | None = None
    wrong_jobs: Sequence[JobStatus] = ()
    calm_jobs: Mapping[str, int] = field(default_factory=dict)
    """How many jobs are "ok", "new" and "set aside"."""
    muted: Sequence[str] = ()
    paused: Mapping[str, float | None] = field(default_factory=dict)
    """The end of each pause, by the action's name."""


@dataclass(frozen=True, slots=True)
class Overview:
    at: float
    open: list[Finding]
    jobs: list[JobStatus]
    newly_failed: list[Run]
    failed_count: int
    """Of the last day, whether they rang or not."""
    upcoming: list[Upcoming]
    problems: list[Problem]
    """All that is wrong, the most pressing first. The sections' problems are among them."""
    latest: Run | None = None
    is_muted: bool = False
    sections: Sequence[Section] = ()

    @property
    def wrong_jobs(self) -> list[JobStatus]:
        own = [status for status in self.jobs if status.is_wrong]
        return [*own, *(job for section in self.sections for job in section.wrong_jobs)]

    @property
    def outside_runs(self) -> list[OutsideRun]:
        return [run for section in self.sections for run in section.runs]

    @property
    def pressing(self) -> list[Problem]:
        """The problems that make the push ring. Not those that may yet pass by themselves."""
        unmuted = (each for each in self.problems if not each.muted_until)
        return [each for each in unmuted if each.kind == "fault" or not each.is_quiet]
