"""A job: an action made ready to run, with its choices filled in and its environment known."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from actions.action import Action
from actions.masking import Fingerprint
from store.runs import Origin


@dataclass(frozen=True, slots=True)
class Job:
    name: str
    action: Action
    environment: dict[str, str]
    """It may hold secrets, so it goes to the keeper through a pipe and is never stored."""
    secrets: Sequence[Fingerprint] = ()
    choices: list[str] = field(default_factory=list)
    obstacle: str | None = None
    """Why it cannot start. It still becomes a run, so that the failure is recorded and told."""
    stdin: bytes | None = None
    run_id: str | None = None
    streak_key: str | None = None
    executor: str | None = None
    artifact: str | None = None

    @property
    def is_driven(self) -> bool:
        return self.action.proof.is_asked

    @property
    def command_line(self) -> str:
        return shlex.join(self.action.command or [])

    @property
    def program(self) -> str | None:
        return Path(self.action.command[0]).name if self.action.command else None


@dataclass(frozen=True, slots=True)
class Request:
    """Where a job was asked for, and where its result is awaited."""

    origin: Origin
    key: str | None = None
    """The same key never starts a second run."""
    chat: int | None = None
    topic: int | None = None
