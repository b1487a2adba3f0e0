"""What status and check find. Chat and terminal both ask here, so they cannot disagree."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field

from actions.base import clock
from actions.base.clock import DAY
from actions.catalogue.catalogue import SELF_TEST
from actions.jobs import schedules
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
    recent: list[Run]
    failed: list[Run]
    """The latest failures of the last day, which a flood of successes must not push from view."""
    scheduled: list[Run]
    """The latest run of each schedule, for the same reason."""
    newly_failed: list[Run]
    failed_count: int
    completed_count: int
    upcoming: list[Upcoming]
    faults: dict[str, Fault]
    work: list[Standing] = field(default_factory=list)

    @property
    def is_calm(self) -> bool:
        in_doubt = any(finding.suspicion or finding.run.warnings for finding in self.open)
        is_stalled = any(standing.stall for standing in self.work)
        return not (in_doubt or is_stalled or self.failed_count or self.faults)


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


async def overview(store: Store, rules: Mapping[str, Rule], recent: int = RECENT) -> Overview:
    db, now = store.read, clock.now().at
    findings = await reconciler.reconcile(store, await runs.live(db), mark_failed=False)
    return Overview(
        at=now,
        open=[f for f in findings if f.run.is_open and f.run.origin != "drill"],
        recent=await runs.latest_ended(db, recent),
        failed=await runs.failed_since(db, now - DAY, RECENT),
        scheduled=[run for name in rules if (run := await runs.latest_of(db, name))],
        newly_failed=CheckReport(findings).newly_failed,
        failed_count=await runs.count_ended(db, "failed", now - DAY, COUNTED),
        completed_count=await runs.count_ended(db, "completed", now - DAY, COUNTED),
        upcoming=await schedules.upcoming(db, rules, now),
        faults=await _faults(store),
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
