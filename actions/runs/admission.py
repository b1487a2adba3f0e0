"""Admission: whether a request starts, joins a run under way, waits, or is refused. Pure."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from actions.base.refusal import Refusal
from store.runs import BY_HAND, ITS_RETRY, Run

A_FREE_PLACE = "a free place"
ITS_SHARE = "a place in its schedule's quarter of max_running"
FOR_A_PLACE = A_FREE_PLACE, ITS_SHARE

MOST_WAITING = 1000
MOST_WAITING_UNASKED = 900
"""The lower limit for a run that no person asked for, so that a person still finds room."""


@dataclass(frozen=True, slots=True)
class Places:
    """What a run competes with for a place, its exclusive key and its locks."""

    limit: int
    taken: int
    freeing: int = 0
    """How many of the taken places belong to ended runs whose orphans are being stopped."""
    holder: Run | None = None
    """The live run that has its exclusive key."""
    ahead: Run | None = None
    """The last run before it that waits for that key."""
    locked_by: Mapping[str, Run] = field(default_factory=dict)
    """For each lock that it cannot have yet, the run that it comes after."""
    twin: Run | None = None
    """A run of the same job that waits."""
    waiting: int = 0
    own: int = 0
    """The admitted runs of its own schedule or cron line, if that may overlap."""

    @property
    def share(self) -> int:
        """The most that one schedule or cron line may hold, so that one that hangs starves none."""
        return max(1, self.limit // 4)


class QueueFull(Refusal):
    """The queue is full. A schedule may try again later."""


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


def admit(run: Run, places: Places, tick: float, *, queues: bool) -> Start | Join | Wait | Refusal:
    """Decide what becomes of a request.

    With `queues` it gets a run of its own, and waits for a place: as a step or a dispatch does.
    """
    if not queues and (same := _run_to_join(run, places)):
        return Join(same)
    wait = _wait(run, places, tick)
    if wait is None:
        return Start()
    if run.waiting_for:
        return wait
    if wait == Wait(ITS_SHARE) and run.origin == "cron":  # Nobody could start it later.
        cause = f"Its {places.own} runs under way hold its quarter of max_running"
        return Refusal(cause, "Cancel those that hang, or raise max_running.")
    is_full = wait == Wait(A_FREE_PLACE) and places.taken - places.freeing >= places.limit
    if is_full and not queues:
        cause = f"The limit of {places.limit} running at once is reached"
        return Refusal(cause, "Wait for one, cancel one, or raise max_running.")
    most = MOST_WAITING if run.origin in BY_HAND else MOST_WAITING_UNASKED
    if places.waiting >= most:
        cause = f"The limit of {most:,} runs waiting is reached"
        return QueueFull(cause, "Wait for some, or cancel what they wait for.")
    return wait


def _run_to_join(run: Run, places: Places) -> Run | None:
    """The run that a request joins, which must have the same choices.

    A schedule has at most one run waiting, even with `overlap`.
    """
    holder = places.holder
    if holder and holder.is_open and holder.choices == run.choices:
        return holder
    return places.twin if run.exclusive_key or run.origin == "schedule" else None


def _wait(run: Run, places: Places, tick: float) -> Wait | None:
    if run.delay and tick < run.ready_tick:
        return Wait(ITS_RETRY)
    for lock, other in places.locked_by.items():
        return Wait(f"lock {lock}, after {other.run_id}", other.number)
    if other_choices := places.ahead or places.holder:
        return Wait(other_choices.run_id, other_choices.number)
    if places.own >= places.share:
        return Wait(ITS_SHARE)
    return Wait(A_FREE_PLACE) if run.needs_place and places.taken >= places.limit else None
