"""The problems that time and the settings open and end: a late job, a lapse, a removed action.

Views take the list as it is found here. The service also commits it, and delivery tells it.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from actions.base import clock
from actions.catalogue.action import Action
from actions.health import pauses
from actions.health.pauses import Pauses
from actions.jobs import listing, schedules
from actions.jobs.timetable import NEVER, Rule
from actions.problems import recording, rules
from actions.problems.rules import Overdue
from actions.runs.admission import ITS_SHARE
from store import jobs, problems, runs
from store.database import Reader, Store
from store.jobs import Job
from store.problems import Problem
from store.runs import ITS_PAUSE, ITS_RETRY, Run

LOOK_EVERY = 20.0
USUAL_UP_TO = 2
"""Times its usual length, for a run that is in the way of a due time."""


@dataclass(frozen=True, slots=True)
class Watched:
    """What the settings say of the jobs, and since when the service has been able to start them."""

    actions: Mapping[str, Action]
    rules: Mapping[str, Rule]
    awake_since: float | None = None
    """None for a view, which raises no alert."""
    is_served: bool = True


@dataclass(frozen=True, slots=True)
class Survey:
    stored: list[Problem]
    changed: list[Problem]
    next_at: float
    """When time alone may change it."""

    @property
    def open(self) -> list[Problem]:
        replaced = {each.id for each in self.changed}
        kept = (each for each in self.stored if each.id not in replaced)
        return [each for each in (*kept, *self.changed) if each.is_open]


async def current(db: Reader, watched: Watched, now: float) -> list[Problem]:
    """For a view. It has its own, and fresher, ways to know of stalls and silent machines."""
    found = (await _survey(db, watched, now)).open
    return [p for p in found if p.is_lasting and p.kind not in ("stalled", "silent")]


class Surveyor:
    """The service's part. A gap between two steps is a sleep, or a machine that stood still."""

    def __init__(self) -> None:
        self._awake_since = 0.0
        self._looked_at: clock.Moment | None = None

    async def step(self, store: Store, watched: Watched) -> float:
        """Return how long there is nothing more to do."""
        now = clock.now().at
        before, self._looked_at = self._looked_at, clock.now()
        passed = now - before.at if before else NEVER
        slept = passed - (self._looked_at.tick - before.tick) if before else 0
        if passed > 2 * LOOK_EVERY or abs(slept) > clock.JITTER:
            self._awake_since = now
        watched = replace(watched, awake_since=self._awake_since)
        if (found := await _survey(store.read, watched, now)).changed:
            async with store.write() as tx:
                await problems.save(tx, (found := await _survey(tx, watched, now)).changed, now)
        return min(found.next_at - clock.now().at, LOOK_EVERY)


async def _survey(db: Reader, watched: Watched, now: float) -> Survey:
    stored, held = await problems.still_open(db), await pauses.read(db, now)
    known: dict[str, list[Problem]] = defaultdict(list)
    for problem in stored:
        known[problem.subject].append(problem)
    suspects = {job.key: job for job in await jobs.suspects(db, [*known])}
    for name, missed in (await schedules.unattended(db, watched.rules, held, now)).items():
        for key in schedules.keys_of(name, watched.actions[name]):
            job = suspects.get(key) or await jobs.get(db, key) or Job(key, key, name, "action")
            suspects[key] = schedules.with_due_times(job, missed, schedules.MISSED, now)
    found, times, going = await recording.of_open_runs(db, stored, now), [NEVER], None
    for job in suspects.values():
        job, own = listing.by_the_settings(job, watched.actions), known[job.key]
        if not listing.is_declared(job, watched.actions):
            found += _set_aside(own, "It is no longer in the settings.", now)
            continue
        found += rules.by_its_results(job, own, now)
        if job.kind == "action" and not listing.is_scheduled(job, watched.actions):
            late = [each for each in own if each.kind == "late"]
            found += _set_aside(late, "It no longer has a schedule.", now)
            continue
        overdue = _owed(job, watched, held)
        is_late = any(each.kind == "late" for each in own)
        if is_late or (overdue and overdue.late_at <= now):
            going = going if going is not None else await _Going.read(db)
            overdue = overdue and await going.with_its_cause(overdue, job, watched, now)
            found += rules.late(
                job, own, overdue if overdue and overdue.late_at <= now else None, going.of(job)
            )
        times += [overdue.late_at, _rings_from(job, watched)] if overdue else []
    changed = [each for each in found if each.id is None or each not in known[each.subject]]
    return Survey(stored, changed, min(time for time in times if time > now))


def _set_aside(known: Sequence[Problem], why: str, now: float) -> Iterator[Problem]:
    """A run that is still going stays stuck."""
    ours = (each for each in known if each.key not in (rules.STUCK, rules.TRANSCRIPT))
    return (each.ended(now, why, is_set_aside=True) for each in ours)


def _owed(job: Job, watched: Watched, held: Pauses) -> Overdue | None:
    """Its first due time that has had no run. If it is paused by then, its grace begins anew."""
    if job.is_a_line:
        return Overdue(job.due_at, job.late_at, job.not_run) if job.due_at and job.late_at else None
    if not (due_at := job.owed_since):
        return None
    late_at = due_at + (grace := _grace(job, watched))
    while end := held.until(job.action, late_at):
        late_at = end + grace
    return Overdue(due_at, late_at, job.not_run)


def _grace(job: Job, watched: Watched) -> float:
    if job.is_a_line:
        return (job.late_at or 0) - (job.due_at or 0)
    return watched.actions[job.action].grace


def _rings_from(job: Job, watched: Watched) -> float:
    return NEVER if watched.awake_since is None else watched.awake_since + _grace(job, watched)


@dataclass(frozen=True, slots=True)
class _Going:
    """The open runs, among which is whatever keeps a job from its due time."""

    db: Reader
    by_number: Mapping[int, Run]
    by_job: Mapping[str | None, Run]

    @staticmethod
    async def read(db: Reader) -> "_Going":
        going = await runs.still_open(db)
        going.sort(key=lambda run: (run.waiting_for is None, -run.number))
        return _Going(
            db, {r.number: r for r in going}, {r.job_key: r for r in going if not r.parent}
        )

    def of(self, job: Job) -> Run | None:
        """The oldest that runs, or else the first that waits."""
        return self.by_job.get(job.key)

    async def with_its_cause(
        self, overdue: Overdue, job: Job, watched: Watched, now: float
    ) -> Overdue:
        overdue = replace(overdue, may_catch_up=now < _rings_from(job, watched))
        if job.is_a_line or (own := self.of(job)) is None:
            return overdue
        first = own
        while first.waiting_for and first.behind in self.by_number:
            first = self.by_number[first.behind or 0]
        why = f"waits for {own.waiting_for}" if own.waiting_for else "is still running"
        overdue = replace(overdue, why=f"{own.run_id} {why}", in_its_way=first)
        if first.waiting_for in (ITS_RETRY, ITS_PAUSE):
            return overdue
        if first.waiting_for:  # For a place, or its turn has only just come.
            is_for_its_share = first.waiting_for == ITS_SHARE
            holders = [
                run
                for run in self.by_number.values()
                if not run.waiting_for and (run.action == first.action or not is_for_its_share)
            ]
            ends = [await self._usual_end(run, now) for run in holders]
            overdue = replace(
                overdue, in_its_way=min(holders, key=lambda r: r.number, default=first)
            )
            ends += (
                [await runs.last_end(self.db)]
                if watched.is_served and not (is_for_its_share and holders)
                else []
            )
        else:
            ends = [await self._usual_end(first, now)]
        usual_until = max(ends, default=0) + _grace(job, watched)
        return replace(overdue, late_at=max(overdue.late_at, usual_until))

    async def _usual_end(self, run: Run, now: float) -> float:
        job = await jobs.get(self.db, run.job_key or "") if run.usual_seconds is None else None
        usual = (
            job.last_duration if job and job.results.endswith(jobs.PASSED) else run.usual_seconds
        )
        return (run.started_at or now) + USUAL_UP_TO * (usual or 0)
