"""The requests to open and to update an entry, and parsing their arguments."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo
from typing import TypeVar, get_args

from actions.base.durations import MINUTE
from actions.base.refusal import Refusal
from actions.base.values import parse_duration
from store.ledger import EntryState

ROLES = ("PM", "Development", "Testing", "Main", "Cron", "TaskFlow")
STATES: tuple[EntryState, ...] = get_args(EntryState)
USUAL_INTERVAL = 30 * MINUTE
"""The interval of a checkpoint that was given as a time already past."""

Word = TypeVar("Word", bound=str)


@dataclass(frozen=True, slots=True)
class Checkpoint:
    interval: float
    at: float | None = None
    """If None, the interval counts from the commit, so a wait for the lock uses none of it."""

    def due(self, now: float) -> float:
        return now + self.interval if self.at is None else self.at


@dataclass(frozen=True, slots=True)
class NewEntry:
    cycle: str
    role: str
    target: str
    session_ref: str
    checkpoint: Checkpoint
    liveness_method: str
    recovery_plan: str
    id: str | None = None
    state: str = "active"
    evidence: Sequence[str] = ()
    note: str | None = None
    watches: Sequence[str] = ()
    public: bool = False


@dataclass(frozen=True, slots=True)
class Update:
    note: str
    state: str | None = None
    checkpoint: Checkpoint | None = None
    session_ref: str | None = None
    evidence: Sequence[str] = ()
    watches: Sequence[str] = ()
    event: str | None = None


def checkpoint(text: str, zone: tzinfo, now: float) -> Checkpoint:
    """Parse a duration from now, or a timestamp. "14:30" could be either, so it is refused."""
    text = text.strip()
    try:
        if "-" not in text and ":" not in text:
            return Checkpoint(parse_duration(text))
        time = datetime.fromisoformat(text.upper())
        if 1970 < time.year < 9000:
            at = (time if time.tzinfo else time.replace(tzinfo=zone)).timestamp()
            return Checkpoint(at - now if at > now else USUAL_INTERVAL, at)
    except ValueError:
        pass
    remedy = "Write a duration such as 30m, or a time such as 2030-01-31T09:30."
    raise Refusal("Unreadable checkpoint", remedy, text)


def one_of(word: str, known: Sequence[Word], what: str) -> Word:
    for each in known:
        if each.casefold() == word.strip().casefold():
            return each
    raise Refusal(f"Unknown {what}", f"Choose from: {', '.join(known)}.", word)
