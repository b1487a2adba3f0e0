"""The fleet as its machines have last reported it, with the age of whatever is not fresh."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, cast, get_args

from actions.health.rules import WRONG
from actions.jobs.listing import JobStatus
from store import machines
from store.database import Reader
from store.jobs import Health, Job
from store.machines import Machine, Reported

MachineState = Literal["invited", "online", "silent"]

SET_ASIDE = "set aside"

_HEALTHS = get_args(Health)


@dataclass(frozen=True, slots=True)
class RemoteRun:
    machine: str
    run_id: str
    state: str
    waiting_for: str | None
    is_overdue: bool
    heartbeat_at: float | None
    last_seen_at: float | None
    """Only if its machine is out of reach. Then the run is neither running nor failed."""

    @property
    def stage(self) -> str:
        if self.last_seen_at is not None:
            return "unknown"
        return stage_of(self.state, self.waiting_for, self.is_overdue)


@dataclass(frozen=True, slots=True)
class FleetView:
    size: int
    unseen: Sequence[Machine]
    """Those that have missed their last hellos, silent ones included."""
    wrong: Sequence[JobStatus]
    calm: Mapping[str, int]
    """How many other jobs there are of each health, on the machines that are in reach."""
    runs: Sequence[RemoteRun]
    faults: Sequence[tuple[str, str]]

    @property
    def awake_and_unseen(self) -> list[Machine]:
        return [machine for machine in self.unseen if not machine.sleeps]

    @property
    def silent(self) -> list[Machine]:
        return [machine for machine in self.awake_and_unseen if machine.is_silent]

    @property
    def is_calm(self) -> bool:
        overdue = any(run.is_overdue for run in self.runs)
        ringing = any(not status.muted_until for status in self.wrong)
        return not (self.silent or self.faults or overdue or ringing)


def stage_of(state: str, waiting_for: str | None, is_overdue: bool) -> str:
    if is_overdue:
        return "overdue"
    return "running" if state == "started" else "waiting" if waiting_for else "starting"


def state_of(machine: Machine, now: float, silent_after: float) -> MachineState:
    """The age is for a hub whose service is down, and so has marked nobody."""
    if machine.invitation:
        return "invited"
    is_long_gone = now - (machine.last_seen_at or now) > 1.5 * silent_after
    return "silent" if machine.is_silent or is_long_gone or not machine.version else "online"


async def of(db: Reader, now: float, silent_after: float, only: str | None = None) -> FleetView:
    unseen = await _unseen(db, now, silent_after)
    wrong = await machines.reports(db, "job", of=only, states=WRONG)
    calm = await machines.count_reports(db, "job", but_for=[*unseen])
    return FleetView(
        await machines.count_joined(db),
        [machine for machine in unseen.values() if only in (None, machine.name)],
        sorted((_job(each, unseen) for each in wrong), key=lambda status: -(status.since or 0)),
        {health: count for health, count in calm.items() if health not in WRONG},
        [_run(each, unseen) for each in await machines.reports(db, "run", of=only)],
        [
            (each.machine, each.facts["text"])
            for each in await machines.reports(db, "fault", of=only)
        ],
    )


async def jobs(db: Reader, now: float, silent_after: float) -> list[JobStatus]:
    unseen = await _unseen(db, now, silent_after)
    return [_job(each, unseen) for each in await machines.reports(db, "job")]


async def first_jobs(
    db: Reader, now: float, silent_after: float, most: int
) -> tuple[list[JobStatus], Counter[str]]:
    """What is wrong comes first. The rest, which may be many thousands, are counted by health."""
    unseen = await _unseen(db, now, silent_after)
    reported = sorted(await machines.reports(db, "job"), key=lambda r: _health(r) not in WRONG)
    rest = Counter(
        "unknown" if each.machine in unseen and _health(each) not in WRONG else _health(each)
        for each in reported[most:]
    )
    return [_job(each, unseen) for each in reported[:most]], rest


async def _unseen(db: Reader, now: float, silent_after: float) -> dict[str, Machine]:
    found = await machines.unseen_since(db, now - max(silent_after / 2, 3))
    return {machine.name: machine for machine in found}


def _last_seen(name: str, unseen: Mapping[str, Machine]) -> float | None:
    return unseen[name].last_seen_at if name in unseen else None


def _health(job: Reported) -> Health:
    """A later release may know more."""
    return cast(Health, job.facts["health"] if job.facts["health"] in _HEALTHS else "new")


def _job(reported: Reported, unseen: Mapping[str, Machine]) -> JobStatus:
    machine, facts = reported.machine, reported.facts
    name = f"{machine}:{facts['name']}"
    shared: dict[str, Any] = {key: facts[key] for key in facts.keys() & Job.__dataclass_fields__}
    shared |= {"key": name, "name": name, "action": f"{machine}:{facts['action']}"}
    job = Job(kind="one-off" if facts.get("is_a_one_off") else "action", **shared)
    return JobStatus(
        job,
        _health(reported),
        facts.get("since"),
        facts.get("next_at"),
        facts.get("paused", False),
        facts.get("muted_until"),
        machine,
        _last_seen(machine, unseen),
    )


def _run(reported: Reported, unseen: Mapping[str, Machine]) -> RemoteRun:
    facts = reported.facts
    return RemoteRun(
        reported.machine,
        facts["run_id"],
        facts["state"],
        facts.get("waiting_for"),
        facts.get("is_overdue", False),
        facts.get("heartbeat_at"),
        _last_seen(reported.machine, unseen),
    )
