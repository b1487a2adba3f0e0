"""Admission: whether a request starts, joins a run under way, waits, or is refused. Pure."""

from dataclasses import dataclass

from actions.base.refusal import Refusal
from store.runs import Run

A_FREE_PLACE = "a free place"


@dataclass(frozen=True, slots=True)
class Applicant:
    needs_place: bool
    queues: bool
    """It must have a run of its own, however long that takes: a step, or a ledger's dispatch."""


@dataclass(frozen=True, slots=True)
class Places:
    limit: int
    taken: int
    freeing: int
    """Of those taken, by runs that have ended and whose orphans are being stopped."""
    holder: Run | None = None
    """The live run that has the applicant's exclusive key."""
    next_in_line: Run | None = None
    """The first run that waits for that key."""


@dataclass(frozen=True, slots=True)
class Start:
    pass


@dataclass(frozen=True, slots=True)
class Join:
    run: Run


@dataclass(frozen=True, slots=True)
class Wait:
    waiting_for: str


def admit(applicant: Applicant, places: Places) -> Start | Join | Wait | Refusal:
    if holder := places.holder:
        under_way = holder if holder.is_open else places.next_in_line
        return Join(under_way) if under_way and not applicant.queues else Wait(holder.run_id)
    if not applicant.needs_place or places.taken < places.limit:
        return Start()
    if applicant.queues or places.taken - places.freeing < places.limit:
        return Wait(A_FREE_PLACE)
    cause = f"The limit of {places.limit} running at once is reached"
    return Refusal(cause, "Wait for one, cancel one, or raise max_running.")
