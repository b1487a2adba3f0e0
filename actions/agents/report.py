"""What an agent and a cycle add to a run's report and to its questions.

The fields' names are stored, beside the core's own.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from store import codec
from store.report import Question, Report


class Extra:
    """A typed view of the `extra` of a report or a question."""

    @classmethod
    def of(cls, record: Report | Question) -> Self:
        """Empty if the record is damaged, so that the run can still be shown."""
        try:
            return codec.load(cls, record.extra)
        except ValueError:
            return cls()

    @property
    def extra(self) -> dict[str, Any]:
        stated: dict[str, Any] = codec.dump(self, defaults=False)
        return stated


@dataclass(frozen=True)
class AgentReport(Extra):
    model: str | None = None
    session_id: str | None = None
    refused: list[str] | None = None
    """The tools that the agent was refused."""


@dataclass(frozen=True)
class AgentQuestion(Extra):
    """An agent's words for its question and its numbered options, if they may be shared."""

    text: str | None = None
    offered: Sequence[str] = ()


@dataclass(frozen=True)
class OpenGap:
    part: int
    kind: str
    fix: str | None = None
    """Like `cause`, the reviewer's words, if they may be shared."""
    cause: str | None = None


@dataclass(frozen=True)
class GapQuestion(Extra):
    """The gaps that a cycle's reviewer still finds after `loop` reviews."""

    gaps: Sequence[OpenGap] = ()
    loop: int = 0
