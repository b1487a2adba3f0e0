"""Finds the problems that time or the settings open and end, such as a late or removed job.

A view only reads the result. The service also commits it, and delivery then sends it.
"""

from collections import defaultdict
from dataclasses import dataclass, replace

from actions.base import clock
from actions.health import pauses
from actions.jobs import lateness, listing, schedules
from actions.jobs.lateness import Watched
from actions.jobs.timetable import NEVER
from actions.problems import recording, rules
from store import jobs, problems, runs
from store.database import Reader, Store
from store.jobs import Job
from store.problems import Problem

LOOK_EVERY = 20.0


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
        overdue = lateness.first_overdue(job, watched, held, unattended.get(job.action))
        if late or (overdue and overdue.late_at <= now):
            going = await runs.still_open(db) if going is None else going
            run = lateness.own_run(job, going)
            if overdue and run and not job.is_a_line:
                overdue = await lateness.allow_for_blockers(db, overdue, run, going, watched, now)
            found += rules.late(job, own, overdue, run, now)
        times += [overdue.late_at, overdue.rings_from] if overdue else []
    changed = [each for each in found if each not in known[each.subject]]
    return Survey(stored, changed, min((time for time in times if time > now), default=NEVER))
