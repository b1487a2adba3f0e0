"""Admission: whether a request starts, joins a run under way, waits, or is refused. Pure."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from actions.base.refusal import Refusal
from store.runs import Run

A_FREE_PLACE = "a free place"
ITS_RETRY = "its retry delay"
MOST_WAITING = 1000


@dataclass(frozen=True, slots=True)
class Places:
    """What holds the places that one run wants."""

    limit: int
    taken: int
    freeing: int = 0
    """Of those taken, by runs that have ended and whose orphans are being stopped."""
    holder: Run | None = None
    """The live run that has its exclusive key."""
    ahead: Run | None = None
    """The last run before it that waits for that key."""
    locked_by: Mapping[str, Run] = field(default_factory=dict)
    """For each lock that it cannot have yet, the run that it comes after."""
    twin: Run | None = None
    """A run of the same job that waits."""
    waiting: int = 0


@dataclass(frozen=True, slots=True)
class Start:
    pass


@dataclass(frozen=True, slots=True)
class Join:
    run: Run


@dataclass(frozen=True, slots=True)
class Wait:
    waiting_for: str
    behind: int | None = None


def admit(run: Run, places: Places, now: float, *, queues: bool) -> Start | Join | Wait | Refusal:
    """One that `queues` must have a run of its own: a step, a dispatch, or one that waits."""
    if not queues and (same := _the_same(run, places)):
        return Join(same)
    wait = _wait(run, places, now)
    if wait is None:
        return Start()
    if queues:
        return wait
    if wait.behind is None and places.taken - places.freeing >= places.limit:
        cause = f"The limit of {places.limit} running at once is reached"
        return Refusal(cause, "Wait for one, cancel one, or raise max_running.")
    if places.waiting >= MOST_WAITING:
        cause = f"The limit of {MOST_WAITING:,} runs waiting is reached"
        return Refusal(cause, "Wait for some, or cancel what they wait for.")
    return wait


def _the_same(run: Run, places: Places) -> Run | None:
    """Only the same choices join. A schedule has at most one run waiting, with `overlap` too."""
    holder = places.holder
    if holder and holder.is_open and holder.choices == run.choices:
        return holder
    return places.twin if run.exclusive_key or run.origin == "schedule" else None


def _wait(run: Run, places: Places, now: float) -> Wait | None:
    if run.not_before and now < run.not_before:
        return Wait(ITS_RETRY)
    for lock, other in places.locked_by.items():
        return Wait(f"lock {lock}, after {other.run_id}", other.number)
    if other_choices := places.ahead or places.holder:
        return Wait(other_choices.run_id, other_choices.number)
    return Wait(A_FREE_PLACE) if run.needs_place and places.taken >= places.limit else None
