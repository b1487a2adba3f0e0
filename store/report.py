"""What a driver reports while it works. It is stored in `progress.json` and in `runs.details`.

A kind keeps its own facts in `extra`, which the core stores and passes on untouched.
"""

from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, get_args

from store.codec import Extensible

CautionKind = Literal[
    "tests-changed",
    "test-aware",
    "outside",
    "left-out",
    "not-done",
    "gaps-accepted",
    "no-change",
    "large-file",
    "unpublished-base",
]
"""Scripts know these names."""
BY_GRAVITY: tuple[CautionKind, ...] = get_args(CautionKind)
"""The gravest first."""


@dataclass(frozen=True, slots=True)
class Question(Extensible):
    """What a run asks its operator, and waits for."""

    kind: str
    options: list[str]
    """The last option cancels the run."""
    id: str = ""
    until: float = 0.0
    action: str | None = None
    digest: str | None = None
    """With `action`: the step that is to be confirmed, as it was when the run was asked for."""
    extra: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class AgentLimit:
    """A usage limit or an expired login that a run, or one of its children, has met."""

    agent: str
    cause: str
    since: float
    resets_at: float | None = None
    retry_at: float | None = None
    """None if the run does not wait for the limit to end."""


@dataclass(frozen=True, slots=True)
class Diffstat:
    files: int
    added: int
    removed: int


@dataclass(frozen=True, slots=True)
class Caution:
    """A reason to look at an agent's work before trusting it, even though its proof holds."""

    kind: CautionKind
    text: str
    """Our own words."""
    files: list[str] = field(default_factory=list)
    """The first few, masked, and then perhaps a count of the rest. They may always be sent."""
    quote: str | None = None
    """A worker's words or a test's output, masked."""
    quote_withheld: bool = False
    step: str | None = None
    """In a parent's report, the step, part or task that has it."""


@dataclass(frozen=True, slots=True)
class Report(Extensible):
    """All that a driver has reported so far, or one update to that. None means not stated."""

    pid: int | None = None
    resumable: bool | None = None
    phase: str | None = None
    last_step: str | None = None
    last_step_at: float | None = None
    question: Question | None = None
    has_news: bool | None = None
    """The run's result is told even if nobody in the chat has asked for it."""

    askers: list[str] | None = None
    """The ids of the runs below this one that wait for an answer."""
    tasks_done_before: int | None = None
    """How many of a batch's tasks needed no work. The others are the run's steps."""
    is_settled: bool | None = None
    """Only the clean-up is left, so a cancel or the deadline no longer changes the result."""
    clean_up_failures: list[str] | None = None
    """The failures of clean-ups, except one that is the reason of the run's own failure."""

    # A parent adds up what its children spend, and waits while one of them is at a limit.
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None
    limit: AgentLimit | None = None

    worktree: str | None = None
    branch: str | None = None
    base: str | None = None
    """The commit at which the branch began."""
    base_name: str | None = None
    """What the owner calls that commit, such as `main`."""
    copied: list[str] | None = None
    """What `copy` brings into the worktrees: files and folders, from the repository's top."""
    repository: str | None = None
    diffstat: Diffstat | None = None
    """The branch against `base`. Set once the run has released the branch."""
    changed_files: list[str] | None = None
    """The first of the diffstat's files, masked."""
    proof: str | None = None
    """What the branch had to pass, in a few words. Empty if nothing."""
    failed_before: str | None = None
    """The first failure of the proof, if the base has the same. It is only ever compared."""
    cautions: list[Caution] | None = None
    """The run's own and its children's, the gravest first."""
    unmerged_steps: list[int] | None = None
    """The positions of the steps that completed, but whose work the branch could not take."""
    is_cleared: bool | None = None
    """Whether agents' commits are free of secrets and protected files. False until checked."""
    offered_by: int | None = None
    """For an offered action, the run whose branch it works on."""
    is_discarded: bool | None = None

    extra: dict[str, Any] = field(default_factory=dict)

    @property
    def is_a_batch(self) -> bool:
        """The steps are independent: each has its own offers, and the end is told as a digest."""
        return self.tasks_done_before is not None

    @property
    def tokens(self) -> int:
        return (self.input_tokens or 0) + (self.output_tokens or 0)

    def updated(self, news: "Report") -> "Report":
        values = {each.name: getattr(news, each.name) for each in fields(news)}
        stated = {name: value for name, value in values.items() if value is not None}
        stated["extra"] = self.extra | news.extra
        return replace(self, **stated)
