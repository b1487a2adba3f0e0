"""The fleet as its machines have last reported it, with the age of whatever is not fresh."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Literal, cast, get_args

from actions.health.rules import WRONG
from actions.jobs.listing import JobStatus
from store import machines
from store.database import Reader
from store.jobs import Health, Job
from store.machines import Machine, Reported
from store.problems import KINDS, Problem

MachineState = Literal["invited", "online", "silent"]

SET_ASIDE, IN_TROUBLE = "set aside", "in trouble"
REPORT = "its report"
"""The name of a problem with what a machine tells of itself."""
SHARED_FACTS = {"due_at", "results", "is_overdue"}

_WRONG_STATES = IN_TROUBLE, *WRONG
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
    completed_at: float | None = None

    @property
    def stage(self) -> str:
        if self.last_seen_at is not None:
            return "unknown"
        return stage_of(self.state, self.waiting_for, self.is_overdue)


@dataclass(frozen=True, slots=True)
class RemoteHold:
    machine: str
    how: Literal["muted", "paused"]
    name: str
    until: float | None


@dataclass(frozen=True, slots=True)
class FleetView:
    size: int
    unseen: Sequence[Machine]
    """Those that have missed their last hellos, silent ones included."""
    wrong: Sequence[JobStatus]
    calm: Mapping[str, int]
    """How many other jobs there are of each health, on the machines that are in reach."""
    runs: Sequence[RemoteRun]
    problems: Sequence[Problem]
    """Theirs, and the hub's own with those that are out of reach."""
    quiet: Sequence[RemoteHold]
    latest: RemoteRun | None

    def held(self, how: str) -> dict[str, float | None]:
        """The end of each mute, or of each pause, by the name that the hub has for it."""
        return {f"{h.machine}:{h.name}": h.until for h in self.quiet if h.how == how}

    @property
    def silent(self) -> list[Machine]:
        return [machine for machine in self.unseen if machine.is_silent and not machine.sleeps]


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
    unseen, theirs = await _unseen_and_problems(db, now, silent_after, only)
    wrong = await machines.reports(db, "job", of=only, states=_WRONG_STATES)
    calm = await machines.count_reports(db, "job", but_for=[*unseen])
    missed = [machine for machine in unseen.values() if only in (None, machine.name)]
    runs = [_run(each, unseen) for each in await machines.reports(db, "run", of=only)]
    quiet = (
        RemoteHold(
            each.machine, each.facts["how"], each.facts["name"], each.facts.get("held_until")
        )
        for each in await machines.reports(db, "quiet", of=only)
    )
    return FleetView(
        await machines.count_joined(db),
        missed,
        sorted((_job(each, unseen, theirs) for each in wrong), key=lambda s: -(s.since or 0)),
        {health: count for health, count in calm.items() if health not in _WRONG_STATES},
        [run for run in runs if not run.completed_at],
        [*(silence_of(m, now) for m in missed if not m.sleeps), *chain(*theirs.values())],
        [each for each in quiet if (each.until or now + 1) > now],
        max((r for r in runs if r.completed_at), key=lambda r: r.completed_at or 0, default=None),
    )


def silence_of(machine: Machine, now: float) -> Problem:
    how = "silent" if machine.is_silent else "out of reach" if machine.version else "not heard yet"
    since, subject = machine.last_seen_at or now, f"!machine {machine.name}"
    return Problem(subject, machine.name, "silent", since, how, is_quiet=not machine.is_silent)


async def jobs(db: Reader, now: float, silent_after: float) -> list[JobStatus]:
    unseen, theirs = await _unseen_and_problems(db, now, silent_after)
    return [_job(each, unseen, theirs) for each in await machines.reports(db, "job")]


async def first_jobs(
    db: Reader, now: float, silent_after: float, most: int
) -> tuple[list[JobStatus], Counter[str]]:
    """What is wrong comes first. The rest, which may be many thousands, are counted by health."""
    unseen, theirs = await _unseen_and_problems(db, now, silent_after)

    def standing(job: Reported) -> str:
        own = theirs.get(f"{job.machine}:{job.facts['name']}")
        is_unknown = job.machine in unseen and _health(job) not in WRONG
        return own[0].kind if own else "unknown" if is_unknown else _health(job)

    reported = sorted(await machines.reports(db, "job"), key=lambda r: standing(r) not in KINDS)
    rest = Counter(map(standing, reported[most:]))
    return [_job(each, unseen, theirs) for each in reported[:most]], rest


async def _unseen_and_problems(
    db: Reader, now: float, silent_after: float, only: str | None = None
) -> tuple[dict[str, Machine], dict[str, list[Problem]]]:
    """The first go by their machine's name, and the second by their subject's."""
    unseen = {m.name: m for m in await machines.unseen_since(db, now - max(silent_after / 2, 3))}
    theirs: dict[str, list[Problem]] = {}
    for each in await machines.reports(db, "problem", of=only):
        problem = problem_of(each.machine, each.facts)
        muted_until = problem.muted_until if (problem.muted_until or 0) > now else None
        seen_at = _last_seen(each.machine, unseen)
        problem = replace(problem, last_seen_at=seen_at, muted_until=muted_until)
        theirs.setdefault(problem.name, []).append(problem)
    return unseen, theirs


def problem_of(machine: str, facts: Mapping[str, Any]) -> Problem:
    """From a machine's report. A kind that only a later release knows is a fault."""
    is_its_own = facts["subject"].startswith("!runvigil")
    return Problem(
        subject=f"!{machine}:{facts['subject']}",
        name=f"{machine}:{' ' * is_its_own}{facts['name']}",
        kind=facts["kind"] if facts["kind"] in KINDS else "fault",
        since=facts["since"],
        reason=facts.get("reason"),
        run_id=f"{machine}:{facts['run_id']}" if "run_id" in facts else None,
        failures=facts.get("failures", 0),
        facts={key: facts[key] for key in facts.keys() & SHARED_FACTS},
        machine=machine,
        muted_until=facts.get("muted_until"),
    )


def _last_seen(name: str, unseen: Mapping[str, Machine]) -> float | None:
    return unseen[name].last_seen_at if name in unseen else None


def _health(job: Reported) -> Health:
    """A later release may know more."""
    return cast(Health, job.facts["health"] if job.facts["health"] in _HEALTHS else "new")


def _job(
    reported: Reported, unseen: Mapping[str, Machine], theirs: Mapping[str, list[Problem]]
) -> JobStatus:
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
        theirs.get(name, ()),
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
        facts.get("completed_at"),
    )
