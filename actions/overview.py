"""What status and check find. Chat and terminal both ask here, so they cannot disagree."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field

from actions.base import clock
from actions.base.durations import DAY
from actions.catalogue.action import Action
from actions.catalogue.catalogue import SELF_TEST
from actions.fleet.view import FleetView
from actions.health import mutes
from actions.jobs import listing, schedules
from actions.jobs.listing import JobStatus
from actions.jobs.schedules import Upcoming
from actions.jobs.timetable import Rule
from actions.ledger import judge
from actions.ledger.judge import Standing
from actions.runs import alarms, reconciler, service_health
from actions.runs.reconciler import Finding
from actions.runs.service_health import Fault
from store import ledger, runs
from store.database import Reader, Store
from store.ledger import Entry
from store.runs import Run

RECENT = 20
COUNTED = 10_000


@dataclass(frozen=True, slots=True)
class Overview:
    at: float
    open: list[Finding]
    jobs: list[JobStatus]
    newly_failed: list[Run]
    failed_count: int
    """Of the last day, whether they rang or not."""
    upcoming: list[Upcoming]
    faults: dict[str, Fault]
    is_muted: bool = False
    work: list[Standing] = field(default_factory=list)
    fleet: FleetView | None = None

    @property
    def wrong(self) -> list[JobStatus]:
        own = [status for status in self.jobs if status.is_wrong]
        return [*own, *self.fleet.wrong] if self.fleet else own

    @property
    def is_calm(self) -> bool:
        """Nothing is wrong, or only what is muted."""
        muted = {status.job.key for status in self.jobs if status.muted_until}
        going = {f.run.number: f.run for f in self.open}
        in_doubt = (
            going.get(f.run.parent or 0, f.run) for f in self.open if f.suspicion or f.run.warnings
        )
        troubles = [
            *(status for status in self.wrong if not status.muted_until),
            *(run for run in in_doubt if run.job_key not in muted),
            *(standing for standing in self.work if standing.stall),
            *([self.fleet] if self.fleet and not self.fleet.is_calm else []),
        ]
        return not self.faults and (self.is_muted or not troubles)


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
    store: Store, actions: Mapping[str, Action], rules: Mapping[str, Rule]
) -> Overview:
    db, now = store.read, clock.now().at
    findings = await reconciler.reconcile(store, await runs.live(db), mark_failed=False)
    upcoming = await schedules.upcoming(db, rules, now)
    return Overview(
        at=now,
        open=[f for f in findings if f.run.is_open and f.run.origin != "drill"],
        jobs=await listing.statuses(db, actions, upcoming, now),
        newly_failed=CheckReport(findings).newly_failed,
        failed_count=await runs.count_ended(db, "failed", now - DAY, COUNTED),
        upcoming=upcoming,
        faults=await _faults(store),
        is_muted=bool((await mutes.read(db)).until(None, now)),
        work=await standings(db),
    )


async def _faults(store: Store) -> dict[str, Fault]:
    raised = alarms.raised(store.folder).values()
    ours = {f"runvigil ({alarm.parts[0]})": Fault(alarm.why, alarm.since) for alarm in raised}
    return ours | {
        part: f for part, f in (await service_health.faults(store.read)).items() if f.is_lasting
    }


async def check(store: Store, *, mark_failed: bool, only: Run | None = None) -> CheckReport:
    examined = [only] if only else await runs.still_open(store.read)
    findings = await reconciler.reconcile(store, examined, mark_failed=mark_failed)
    if only:
        return CheckReport(findings)
    newly_stalled = []
    if mark_failed:
        from actions.ledger import rounds  # Late: a verb that only looks must be quick.

        newly_stalled = await rounds.stall_the_overdue(store)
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
