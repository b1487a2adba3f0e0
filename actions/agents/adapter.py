"""What an adapter is given, and what it makes of an agent's events."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from actions.action import Access

Event = dict[str, Any]

_TROUBLES = {
    "bad key": r"(status|http|error):? 401\b|unauthori|authenticat|in(valid|correct) \S*api.key",
    "usage limit": r"usage.limit|credit balance|billing|quota|hit your \w* ?limit",
    "rate limit": r"(status|http|error|rejected):? \(?429\b|too many requests|rate.limit",
}
_WILL_NOT_PASS = ("bad key", "usage limit")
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


@dataclass(slots=True)
class Story:
    """What the stream has said so far."""

    session_id: str | None = None
    model: str | None = None
    step: str | None = None
    """In our own words, so that it may go to the chat whatever `share_output` says."""
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None
    answer: str = ""
    is_over: bool = False
    error: str | None = None
    denied: str | None = None
    refusals: int = 0
    gave_up: bool = False

    def take_step(self, step: str) -> None:
        self.step, self.refusals = step, 0

    def retry(self, why: str) -> None:
        self.step = "retrying its model"
        self.refusals += trouble_in(why) in _WILL_NOT_PASS
        if self.refusals >= _HOPELESS_AFTER and not self.is_over:
            self.error, self.is_over, self.gave_up = why, True, True


@dataclass(frozen=True, slots=True)
class Adapter:
    program: str
    arguments: Callable[[Call], list[str]]
    read: Callable[[Event, Story], Iterator[str]]
    """Takes an event into the story, and yields what the transcript should show of it."""
    help_arguments: tuple[str, ...]
    relies_on: tuple[str, ...]
    """The words that its help must list: all the flags and modes that we may pass."""
    can_resume: bool = True
    streams: bool = True
    """One event a line. Otherwise all of its output is one event."""


def trouble_in(error: str) -> str | None:
    return next((name for name, signs in _TROUBLES.items() if re.search(signs, error, re.I)), None)


def option(flag: str, value: object) -> list[str]:
    return [flag, str(value)] if value else []
