"""Finds the problems that time or the settings open and end, such as a late or removed job.

A view only reads the result. The service also commits it, and delivery then sends it.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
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
from store.jobs import PASSED, Job
from store.problems import Problem
from store.runs import ITS_PAUSE, ITS_RETRY, Run

LOOK_EVERY = 20.0
USUAL_UP_TO = 2
"""A run in a due time's way may take this many times its usual duration."""


@dataclass(frozen=True, slots=True)
class Watched:
    """What the settings say of the jobs, and whether a service is there to start them."""

    actions: Mapping[str, Action]
    rules: Mapping[str, Rule]
    is_served: bool = True
    awake_since: float = NEVER
    """When the service last started or woke from a sleep. Only the service knows it."""


@dataclass(frozen=True, slots=True)
class Survey:
    """The open problems as they are stored, and the changes that are now due."""

    stored: list[Problem]
    changed: list[Problem]
    next_at: float
    """When the result may next change by time alone."""


async def current(db: Reader, watched: Watched, now: float) -> list[Problem]:
    """The open problems, for a view. A feature adds those that it derives."""
    found = await _survey(db, watched, now)
    replaced = {each.id for each in found.changed}
    latest = [*(each for each in found.stored if each.id not in replaced), *found.changed]
    return [p for p in latest if p.is_open and p.is_lasting and not p.is_derived]


class Surveyor:
    """Runs the survey for the service. A long gap between two steps counts as a sleep."""

    def __init__(self) -> None:
        self._awake_since = 0.0
        self._looked_at: clock.Moment | None = None

    async def step(self, store: Store, watched: Watched) -> float:
        """Commit the survey's changes, and return the seconds until the next one is due."""
        before, self._looked_at = self._looked_at, clock.now()
        now, tick = self._looked_at.at, self._looked_at.tick
        has_slept = before and abs(now - before.at - (tick - before.tick)) > clock.JITTER
        if not before or has_slept or tick - before.tick > 2 * LOOK_EVERY:
            self._awake_since = now
        watched = replace(watched, awake_since=self._awake_since)
        if (found := await _survey(store.read, watched, now)).changed:
            async with store.write() as tx:
                await problems.save(tx, (found := await _survey(tx, watched, now)).changed, now)
                for key in (each.subject for each in found.changed if each.ending == rules.LAPSED):
                    if job := await jobs.get(tx, key):  # Or a clock that is set back revives it.
                        await jobs.put(tx, replace(job, is_dismissed=True))
        return min(found.next_at - clock.now().at, LOOK_EVERY)


async def _survey(db: Reader, watched: Watched, now: float) -> Survey:
    stored, held = await problems.still_open(db), await pauses.read(db, now)
    known: dict[str, list[Problem]] = defaultdict(list)
    for problem in stored:
        known[problem.subject].append(problem)
    suspects = {job.key: job for job in await jobs.suspects(db, [*known])}
    unattended = await schedules.unattended(db, watched.rules, now)
    for name in unattended:
        for key in {*schedules.keys_of(name, watched.actions[name])} - suspects.keys():
            suspects[key] = await jobs.get(db, key) or Job(key, key, name, "action")
    # A verb may follow a renaming before these settings have it.
    renamed = {new for old, new in held.new_names.items() if old in watched.actions}
    found, times, going = await recording.of_open_runs(db, stored, now), [NEVER], None
    for job in suspects.values():
        job, own = listing.with_current_settings(job, watched.actions), known[job.key]
        if not listing.is_declared(job, watched.actions):
            gone = () if job.action in renamed else own
            found += rules.set_aside(gone, "It is no longer in the settings.", now)
            continue
        found += rules.by_its_results(job, own, now)
        late = [each for each in own if each.kind == "late"]
        if not (job.is_a_line or listing.is_scheduled(job, watched.actions)):
            found += rules.set_aside(late, "It no longer has a schedule.", now)
            continue
        overdue = first_overdue(job, watched, held, unattended.get(job.action))
        if late or (overdue and overdue.late_at <= now):
            going = await runs.still_open(db) if going is None else going
            run = own_run(job, going)
            if overdue and run and not job.is_a_line:
                overdue = await allow_for_blockers(db, overdue, run, going, watched, now)
            found += rules.late(job, own, overdue, run, now)
        times += [overdue.late_at, overdue.rings_from] if overdue else []
    changed = [each for each in found if each not in known[each.subject]]
    return Survey(stored, changed, min((time for time in times if time > now), default=NEVER))


def first_overdue(
    job: Job, watched: Watched, pauses: Pauses, unattended: float | None
) -> Overdue | None:
    """A job's first due time that has had no run, and from when that makes it late.

    `unattended` is a due time that has passed with no service there to record it.
    """
    if job.is_a_line:
        if not (job.due_at and job.late_at):
            return None
        grace = job.late_at - job.due_at
        return Overdue(job.due_at, job.late_at, watched.awake_since + grace, job.not_run)
    if not (due_at := job.owed_since or unattended):
        return None
    if rule := watched.rules.get(job.action):
        due_at = _first_owed_time(job, due_at, rule, pauses)
    grace = watched.actions[job.action].grace
    late_at = due_at + grace
    while pause_end := pauses.until(job.action, late_at):  # The grace begins anew after a pause.
        late_at = pause_end + grace
    why = job.not_run if job.owed_since else schedules.MISSED
    return Overdue(due_at, late_at, watched.awake_since + grace, why)


def _first_owed_time(job: Job, known: float, rule: Rule, pauses: Pauses) -> float:
    """Correct a known due time by the schedule, for the runs and pauses that came after it."""
    first = (job.due_at or 0) if job.owed_since else known
    if first <= job.covered_at:  # A run has made up for the first time, but not for later ones.
        due_at = rule.after(job.covered_at)
    elif job.owed_since:
        return known  # The scheduler recorded it, and so it was not paused.
    else:
        due_at = known
    while pause_end := pauses.until(job.action, due_at):
        due_at = rule.after(pause_end) if pause_end < NEVER else NEVER
    return min(due_at, job.owed_since or NEVER)


def own_run(job: Job, going: Sequence[Run]) -> Run | None:
    """A job's oldest run that is running, or else its first that waits."""
    own = (run for run in going if run.job_key == job.key and not run.parent)
    return min(own, key=lambda run: (bool(run.waiting_for), run.number), default=None)


async def allow_for_blockers(
    db: Reader, overdue: Overdue, own: Run, going: Sequence[Run], watched: Watched, now: float
) -> Overdue:
    """Postpone lateness while the runs in a due time's way take no longer than is usual.

    `own` is the job's open run. Either it is in the way itself, or it waits for those that are.
    """
    by_number, head = {run.number: run for run in going}, own
    while head.waiting_for and head.behind in by_number:
        head = by_number[head.behind or 0]
    blockers, ends = [head], [0.0]
    if head.waiting_for in (ITS_RETRY, ITS_PAUSE):
        blockers, ends = [], [head.triggered_at]
    elif head.waiting_for:  # For a place, or its turn has only just come.
        blockers = [run for run in going if not run.waiting_for]
        if is_for_its_share := head.waiting_for == ITS_SHARE:
            blockers = [run for run in blockers if run.action == head.action]
        if watched.is_served and not (is_for_its_share and blockers):
            ends = [await runs.last_end(db)]  # The queue still moves.
    ends += [await _usual_end(db, run, own, now) for run in blockers]
    late_at = max(overdue.late_at, max(ends) + watched.actions[own.action].grace)
    why = f"waits for {own.waiting_for}" if own.waiting_for else "is still running"
    in_its_way = next(iter(blockers), head)
    return replace(overdue, late_at=late_at, why=f"{own.run_id} {why}", in_its_way=in_its_way)


async def _usual_end(db: Reader, blocker: Run, own: Run, now: float) -> float:
    """When a blocking run should have ended. A step is judged by its pipeline's duration."""
    run = await runs.root_of(db, blocker)
    usual, is_of_its_round = run.usual_seconds, run.action == own.action and own.waiting_for
    if usual is None and (job := await jobs.get(db, run.job_key or "")):
        usual = job.last_duration if job.results.endswith(PASSED) else None  # Better than none.
    allowed = USUAL_UP_TO * usual if usual else run.timeout_seconds if is_of_its_round else None
    moment = clock.now()  # By the ticks, since a sleep adds nothing to a run's duration.
    began_at = moment.at - (moment.tick - run.triggered_tick) if run.started_at else now
    return began_at + (allowed or 0)
