"""What status and check find. Chat and terminal both ask here, so they cannot disagree."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from actions.base import clock
from actions.base.durations import DAY
from actions.catalogue.catalogue import SELF_TEST
from actions.fleet.view import FleetView
from actions.health import mutes
from actions.jobs import listing, schedules, survey
from actions.jobs.lateness import Watched
from actions.jobs.listing import JobStatus
from actions.jobs.schedules import Upcoming
from actions.ledger import judge
from actions.ledger.judge import Standing
from actions.problems import recording, rules
from actions.runs import alarms, reconciler
from actions.runs.reconciler import Finding
from store import ledger, runs
from store.database import Reader, Store
from store.ledger import Entry
from store.problems import Problem
from store.runs import Run

RECENT = 20
COUNTED = 10_000

Amend = Callable[[list[Problem]], list[Problem]]

_SEARCHED = 3
"""Of the latest runs, for one that is no step. A pipeline ends right after its last."""


@dataclass(frozen=True, slots=True)
class Overview:
    at: float
    open: list[Finding]
    jobs: list[JobStatus]
    newly_failed: list[Run]
    failed_count: int
    """Of the last day, whether they rang or not."""
    upcoming: list[Upcoming]
    problems: list[Problem]
    """All that is wrong, here and in the fleet, the most pressing first."""
    latest: Run | None = None
    is_muted: bool = False
    work: list[Standing] = field(default_factory=list)
    fleet: FleetView | None = None

    @property
    def wrong(self) -> list[JobStatus]:
        own = [status for status in self.jobs if status.is_wrong]
        return [*own, *self.fleet.wrong] if self.fleet else own

    @property
    def pressing(self) -> list[Problem]:
        """What makes the push ring. Not a machine or a job that may yet come by itself."""
        unmuted = (each for each in self.problems if not each.muted_until)
        return [each for each in unmuted if each.kind == "fault" or not each.is_quiet]


@dataclass(frozen=True, slots=True)
class CheckReport:
    findings: list[Finding]
    work: list[Standing] = field(default_factory=list)
    newly_stalled: list[Entry] = field(default_factory=list)

    @property
    def newly_failed(self) -> list[Run]:
        return [finding.run for finding in self.findings if finding.newly_failed]

    @property
    def overdue(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.suspicion]

    @property
    def overdue_work(self) -> list[Standing]:
        return [standing for standing in self.work if standing.is_overdue]

    @property
    def found_failure(self) -> bool:
        return bool(self.newly_failed or self.overdue or self.newly_stalled or self.overdue_work)


async def overview(
    store: Store, watched: Watched, fleet: FleetView | None, own_faults: Amend = list
) -> Overview:
    db, now = store.read, clock.now().at
    findings = await reconciler.reconcile(store, await runs.live(db), mark_failed=False)
    upcoming, work = await schedules.upcoming(db, watched.rules, now), await standings(db)
    found = own_faults(await problems(store, watched, findings, work, fleet))
    return Overview(
        at=now,
        open=[f for f in findings if f.run.is_open and f.run.origin != "drill"],
        jobs=await listing.statuses(db, watched.actions, upcoming, found, now),
        newly_failed=CheckReport(findings).newly_failed,
        failed_count=await runs.count_ended(db, "failed", now - DAY, COUNTED),
        upcoming=upcoming,
        problems=found,
        latest=next((r for r in await runs.latest_ended(db, _SEARCHED) if not r.parent), None),
        is_muted=bool((await mutes.read(db)).until(mutes.EVERYTHING, now)),
        work=work,
        fleet=fleet,
    )


async def problems(
    store: Store,
    watched: Watched,
    findings: Sequence[Finding],
    work: Sequence[Standing] = (),
    fleet: FleetView | None = None,
) -> list[Problem]:
    """With what no service may have been there to record: an overdue run, a stall, a silence."""
    db, now = store.read, clock.now().at
    found = await survey.current(db, watched, now)
    found += [alarm.as_a_problem for alarm in alarms.raised(store.folder).values()]
    found += [judge.stalled(each.entry, each.stall) for each in work if each.stall]
    for finding in findings:
        if finding.suspicion and (run := finding.run).origin != "drill":
            found = [each for each in found if (each.run, each.kind) != (run.number, "stuck")]
            found += [rules.overdue(*await recording.subject_of(db, run), run, finding.suspicion)]
    muted = await mutes.read(db)

    def with_its_mute(problem: Problem) -> Problem:
        ours = None if problem.kind == "fault" else muted.until(problem.subject, now)
        return replace(problem, muted_until=max(ours or 0, problem.muted_until or 0) or None)

    listed = map(with_its_mute, [*found, *(fleet.problems if fleet else ())])
    return sorted(listed, key=_urgency)


def _urgency(problem: Problem) -> tuple[bool, bool, int, float, str]:
    """runvigil's own trouble comes first, since it puts all the rest in doubt."""
    is_muted = bool(problem.muted_until)
    return is_muted, not problem.casts_doubt, problem.rank, -problem.since, problem.name


async def check(store: Store, *, mark_failed: bool, only: Run | None = None) -> CheckReport:
    examined = [only] if only else await runs.still_open(store.read)
    findings = await reconciler.reconcile(store, examined, mark_failed=mark_failed)
    if only:
        return CheckReport(findings)
    newly_stalled = []
    if mark_failed:
        from actions.ledger import polling  # Late: a verb that only looks must be quick.

        newly_stalled = await polling.stall_the_overdue(store)
    return CheckReport(findings, await standings(store.read), newly_stalled)


async def standings(db: Reader) -> list[Standing]:
    """The ledger's open entries, the stalled first. It reads no watch, so it is always quick."""
    now = clock.now()
    found = [judge.standing(entry, now) for entry in await ledger.still_open(db)]
    return sorted(found, key=lambda standing: standing.stall is None)


async def stop_all_orphans(store: Store) -> None:
    """For a terminal verb that has failed a run: there may be no service to do it."""
    await asyncio.gather(
        *(reconciler.stop_orphans(store, run) for run in await runs.live(store.read))
    )


def self_test_passed(run: Run) -> bool:
    """The whole chain has shown itself: a start, a heartbeat, output and a result."""
    signs = run.heartbeat_at is not None and run.output_at is not None
    return run.action == SELF_TEST and run.state == "completed" and signs
