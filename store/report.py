"""What a driver reports while it works."""

from dataclasses import asdict, dataclass, field, fields
from typing import Any


@dataclass(frozen=True, slots=True)
class OpenGap:
    part: int
    kind: str
    fix: str | None = None
    """Like `cause`, a model's words, if they may be shared."""
    cause: str | None = None


@dataclass(frozen=True, slots=True)
class Question:
    kind: str
    options: list[str]
    """The last of them cancels the run."""
    id: str = ""
    until: float = 0.0

    action: str | None = None
    digest: str | None = None
    """With `action`: the step that is to be confirmed, as it was when the run was asked for."""
    gaps: list[OpenGap] = field(default_factory=list)
    loop: int = 0
    text: str | None = None
    offered: list[str] = field(default_factory=list)
    """With `text`: an agent's words for its numbered options, if they may be shared."""


@dataclass(frozen=True, slots=True)
class AgentLimit:
    """A usage limit or a dead login, which the run has met, or one of its children."""

    agent: str
    cause: str
    since: float
    resets_at: float | None = None
    retry_at: float | None = None
    """None if the run does not wait for it."""


@dataclass(frozen=True, slots=True)
class Diffstat:
    files: int
    added: int
    removed: int


@dataclass(frozen=True, slots=True)
class Report:
    pid: int | None = None
    resumable: bool | None = None
    phase: str | None = None
    question: Question | None = None
    is_settled: bool | None = None
    """Only its clean-up is left, so a cancel or its deadline no longer changes its result."""
    clean_up_failures: list[str] | None = None
    """Those that are not the reason of its own failure."""

    model: str | None = None
    session_id: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None
    limit: AgentLimit | None = None
    askers: list[str] | None = None
    """The ids of the runs below it that wait for an answer."""
    last_step: str | None = None
    last_step_at: float | None = None
    refused: list[str] | None = None
    """The tools that an agent was refused."""

    worktree: str | None = None
    branch: str | None = None
    base: str | None = None
    """The commit at which its branch began."""
    copied: list[str] | None = None
    """What `copy` brings into its worktrees: files and folders, from the repository's top."""
    repository: str | None = None
    diffstat: Diffstat | None = None
    """Of its branch against `base`, once it has let the branch go."""
    proof: str | None = None
    """What that branch had to pass, in a few words. Empty if nothing."""
    offered_by: int | None = None
    """The run whose branch this is."""
    is_discarded: bool | None = None
    has_news: bool | None = None
    """Its result is told even if nobody in the chat has asked for it."""
    tasks_done_before: int | None = None
    """Set by a backlog, whose steps are its other tasks."""

    @property
    def tokens(self) -> int:
        return (self.input_tokens or 0) + (self.output_tokens or 0)

    def updated(self, news: "Report") -> "Report":
        return Report(**(_stated(self) | _stated(news)))

    def stored(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> "Report":
        if question := stored.get("question"):
            gaps = [OpenGap(**_known(OpenGap, gap)) for gap in question.get("gaps", ())]
            stored = stored | {"question": Question(**_known(Question, question | {"gaps": gaps}))}
        if limit := stored.get("limit"):
            stored = stored | {"limit": AgentLimit(**_known(AgentLimit, limit))}
        if diffstat := stored.get("diffstat"):
            stored = stored | {"diffstat": Diffstat(**_known(Diffstat, diffstat))}
        return cls(**_known(cls, stored))


def _stated(report: Report) -> dict[str, Any]:
    values = {each.name: getattr(report, each.name) for each in fields(report)}
    return {name: value for name, value in values.items() if value is not None}


def _known(record: Any, stored: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in stored.items() if name in record.__dataclass_fields__}
