"""Alarms, raised when runvigil itself cannot work, and the due runs that went unrecorded.

Both are kept as notes, since the store may be the very thing that fails.
"""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from actions.base import clock, notes
from actions.base.notes import Note
from actions.base.refusal import Refusal
from actions.problems import faults
from store import codec, wakeup
from store.errors import StoreError, WrongUser
from store.problems import Problem

STORAGE = "storage"
STARTING = "starting"
"""The part that fails when the service cannot open its store."""
UNRECORDED = "unrecorded"
"""The hint that wakes the service for a new note."""

Told = Literal["no", "maybe", "yes"]

_ALARM, _UNRECORDED = "alarm-", "unrecorded-"


@dataclass(frozen=True, slots=True)
class Alarm:
    kind: str
    """There is one alarm for each kind of error, however many parts it stops."""
    parts: list[str]
    why: str
    since: float
    told: Told = "no"
    """Whether Telegram has had the alert. `told_elsewhere` says so for each notifier."""
    told_elsewhere: dict[str, Told] = field(default_factory=dict)

    @property
    def as_a_problem(self) -> Problem:
        return faults.fault(f"runvigil ({self.parts[0]})", self.why, self.since)

    def told_on(self, notifier: str | None) -> Told:
        return self.told_elsewhere.get(notifier, "no") if notifier else self.told

    def with_told(self, notifier: str | None, told: Told) -> "Alarm":
        if notifier is None:
            return replace(self, told=told)
        return replace(self, told_elsewhere=self.told_elsewhere | {notifier: told})


@dataclass(frozen=True, slots=True)
class Unrecorded:
    """A schedule or a cron line that was due, and of which there is no run."""

    name: str
    first: float
    times: int = 1
    why: str | None = None


@dataclass(frozen=True, slots=True)
class DueTimes:
    """The total of what went unrecorded under one name."""

    times: int
    first: float
    why: str | None


def kind_of(error: BaseException) -> str:
    is_storage = isinstance(error, StoreError | OSError) and not isinstance(error, TimeoutError)
    return STORAGE if is_storage else type(error).__name__


def cause_of(error: BaseException) -> str:
    """Describe an error for the chat, without the path that an OSError holds."""
    match error:
        case StoreError() | Refusal():
            return str(error)
        case TimeoutError():
            return "It hangs. See the service's log."
        case OSError(strerror=str(why)):
            return f"{why}. Check the state folder, its disk and the system's limits."
    return f"{type(error).__name__}. See the service's log."


def raised(state_dir: Path) -> dict[str, Alarm]:
    """The alarms that are open, by kind."""
    alarms = (codec.load(Alarm, note.facts) for note in notes.named(state_dir, _ALARM))
    return {alarm.kind: alarm for alarm in alarms}


def keep(state_dir: Path, alarm: Alarm) -> None:
    notes.leave(state_dir, _ALARM + alarm.kind, alarm)


def clear(state_dir: Path, alarm: Alarm) -> None:
    for note in notes.named(state_dir, _ALARM):
        if note.facts["kind"] == alarm.kind:
            note.remove()


def note_unrecorded(state_dir: Path, due: Unrecorded) -> None:
    key = hashlib.sha256(ascii((due.name, due.first)).encode()).hexdigest()[:16]
    notes.leave(state_dir, _UNRECORDED + key, due)


@contextmanager
def noting_a_failure(state_dir: Path, name: str) -> Iterator[None]:
    """Leave a note if the block fails to record a cron line's run. Nobody reads its stderr."""
    try:
        yield
    except (Refusal, WrongUser):
        raise
    except Exception as error:
        note_unrecorded(state_dir, Unrecorded(name, clock.now().at, why=cause_of(error)))
        wakeup.wake(str(state_dir / wakeup.SERVICE_WAKEUP), UNRECORDED)
        raise


def unrecorded(state_dir: Path) -> list[tuple[Note, Unrecorded]]:
    found = notes.named(state_dir, _UNRECORDED)
    return [(note, codec.load(Unrecorded, note.facts)) for note in found]
