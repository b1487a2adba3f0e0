"""What the service knows of its own line to the operator, kept where `status` and `doctor` look."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from actions.refusal import Refusal
from store import marks
from store.database import Reader, Writer

Part = Literal["delivery", "alert chat", "polling"]

BROKEN_AFTER = 3
"""Failures in a row before a fault is worth the operator's attention."""

SERVICE_LOCK = "serve.lock"


@dataclass(frozen=True, slots=True)
class Fault:
    why: str
    since: float
    failures: int = 1

    @property
    def is_lasting(self) -> bool:
        return self.failures >= BROKEN_AFTER


async def faults(db: Reader) -> dict[str, Fault]:
    return {part: Fault(**facts) for part, facts in (await marks.of_kind(db, "fault")).items()}


async def note_failure(tx: Writer, part: Part, why: str, now: float, weight: int = 1) -> Fault:
    known = (await faults(tx)).get(part, Fault(why, now, 0))
    fault = Fault(why, known.since, known.failures + weight)
    await marks.put(tx, "fault", part, asdict(fault))
    return fault


async def note_success(tx: Writer, part: Part) -> Fault | None:
    """Return the fault that this ends, if there was one."""
    if fault := (await faults(tx)).get(part):
        await marks.drop(tx, "fault", part)
    return fault


async def note_poll(tx: Writer, now: float) -> None:
    await marks.put(tx, "service", "last good poll", now)


async def last_good_poll(db: Reader) -> float | None:
    at: float | None = await marks.get(db, "service", "last good poll")
    return at


@contextmanager
def sole_service(state_dir: Path) -> Iterator[None]:
    """Hold the state folder for one service. The lock ends with the process, however it ends."""
    with (state_dir / SERVICE_LOCK).open("a") as lock:
        try:
            fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            cause = "runvigil serve is already running on this state folder"
            raise Refusal(cause, "Stop that one first, or choose another state_dir.") from None
        yield


def is_served(state_dir: Path) -> bool:
    """Test the lock without taking it. Not for the service, whose lock closing the file ends."""
    try:
        with (state_dir / SERVICE_LOCK).open("r+") as lock:
            os.lockf(lock.fileno(), os.F_TEST, 0)
    except (FileNotFoundError, NotADirectoryError):
        return False
    except OSError:
        return True
    return False
