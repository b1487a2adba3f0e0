"""What an adapter is given, and what it makes of an agent's events."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from actions.agents.agent import errors
from actions.agents.agent.action import Access
from actions.agents.agent.spending import Amounts, SessionLog, Spending
from store.cause import Cause

StreamEvent = dict[str, Any]

_HOPELESS_AFTER = 3
"""One refusal can be a login that is being refreshed."""


@dataclass(frozen=True, slots=True)
class Call:
    access: Access
    cwd: Path
    model: str | None
    extra_args: list[str]
    session: str | None
    """The session to continue."""
    schema: Path | None
    """A file with the JSON schema that the answer should follow."""
    scratch: Path
    """An empty folder that is removed when the agent has ended."""


@dataclass(slots=True)
class StreamState:
    """What the stream has said so far."""

    session_id: str | None = None
    model: str | None = None
    step: str | None = None
    """What the agent is doing, in our own words, so it is shown whatever `share_output` says."""
    spending: Spending = field(default_factory=Spending)
    forgets_totals: bool = False
    """This version of the agent counts from zero at each start, in a resumed session too."""
    answer: str = ""
    tool_calls: set[str] = field(default_factory=set)
    """The ids of the tool calls that did more than read, and were not refused."""
    refused: dict[str, None] = field(default_factory=dict)
    """Tools, in the order of their first refusal."""
    failed_write: str | None = None
    """A tool with which the agent failed to write."""
    is_over: bool = False
    """The latest turn has a result."""
    background_commands: list[str] = field(default_factory=list)
    has_other_tasks: bool = False
    """Something other than a command, such as a sub-agent, is at work in the background."""
    awaits_tasks: bool = False
    """The latest result came while background tasks ran, so another turn should follow."""
    lost_a_task: bool = False
    """A background task was stopped after that result."""
    error: str | None = None
    refusals: int = 0
    gave_up: bool = False
    was_served: bool = False
    """The model has replied in this turn."""
    limit: Cause | None = None
    resets_at: float | None = None
    """With `limit`: set where an event has told of a limit, and not only an error's words."""

    def for_the_next_turn(self) -> "StreamState":
        return StreamState(
            session_id=self.session_id,
            model=self.model,
            spending=Spending(self.spending.own, self.lasting_totals),
            refused=self.refused,
            failed_write=self.failed_write,
        )

    @property
    def lasting_totals(self) -> Amounts:
        """The totals from which the agent will count on when it resumes this session."""
        return {} if self.forgets_totals else self.spending.totals

    @property
    def has_tasks(self) -> bool:
        return bool(self.background_commands) or self.has_other_tasks

    @property
    def awaits_only_commands(self) -> bool:
        return self.is_over and bool(self.background_commands) and not self.has_other_tasks

    @property
    def is_final(self) -> bool:
        return self.gave_up or (self.is_over and not self.awaits_tasks)

    def take_step(self, step: str) -> None:
        self.step, self.refusals = step, 0

    def retry(self, why: str) -> None:
        self.step = "retrying its model"
        self.refusals += errors.will_not_pass(why)
        if self.refusals >= _HOPELESS_AFTER and not self.is_over:
            self.error, self.is_over, self.gave_up = why, True, True


@dataclass(frozen=True, slots=True)
class Adapter:
    """How to start one agent's program, and how to read its output."""

    program: str
    arguments: Callable[[Call], list[str]]
    read: Callable[[StreamEvent, StreamState], Iterator[str]]
    """Updates the state with an event, and yields what the transcript should show of it."""
    help_arguments: tuple[str, ...]
    relies_on: tuple[str, ...]
    """The words that its help must list: all the flags and modes that we may pass."""
    can_resume: bool = True
    reports_cost: bool = True
    session_log: SessionLog | None = None
    event_key: str = "type"
    """A key that every event has, which tells an event from a wrapper's JSON."""
    indents: bool = False
    """An event spans several lines."""


def option(flag: str, value: object) -> list[str]:
    return [flag, str(value)] if value else []
