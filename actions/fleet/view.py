"""The fleet as its machines have last reported it, with the age of whatever is not fresh."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Literal, cast, get_args

from actions.jobs.listing import JobStatus
from actions.overview import stage_of
from store import fleet
from store.database import Reader
from store.fleet import Machine, Reported
from store.jobs import Health, Job
from store.problems import JOB_KINDS, Problem

MachineState = Literal["invited", "online", "silent"]

SET_ASIDE = "set aside"
REPORT = "its report"
"""The name of a problem with what a machine tells of itself."""
SHARED_FACTS = {"due_at", "results", "is_overdue"}

_CALM = {*get_args(Health), SET_ASIDE, "unknown"} - {*JOB_KINDS}


@dataclass(frozen=True, slots=True)
class RemoteRun:
    machine: str
    last_seen_at: float | None
    """Only if its machine is out of reach. Then the run is neither running nor failed."""
    run_id: str
    state: str
    waiting_for: str | None = None
    is_overdue: bool = False
    heartbeat_at: float | None = None
    completed_at: float | None = None
    passed_with: Sequence[str] = ()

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
    """How many jobs there are in each state, on the machines that are in reach."""
    runs: Sequence[RemoteRun]
    problems: Sequence[Problem]
    """The machines' problems, and one for each machine that is out of reach."""
    quiet: Sequence[Reported]
    latest: RemoteRun | None

    def held(self, how: str) -> dict[str, float | None]:
        """The end of each mute, or of each pause, by the name that the hub has for it."""
        own = (each for each in self.quiet if each.state == how)
        return {name_of(each): each.facts.get("held_until") for each in own}

    @property
    def silent(self) -> list[Machine]:
        return [machine for machine in self.unseen if machine.is_silent and not machine.sleeps]


def state_of(machine: Machine, now: float, silent_after: float) -> MachineState:
    """The last hello's age counts too, since a hub whose service is down marks nobody silent."""
    if machine.invitation:
        return "invited"
    is_long_gone = now - (machine.last_seen_at or now) > 1.5 * silent_after
    return "silent" if machine.is_silent or is_long_gone or not machine.version else "online"


async def of(db: Reader, now: float, silent_after: float, only: str | None = None) -> FleetView:
    known = await _Context.read(db, now, silent_after, only)
    missed = [machine for machine in known.unseen.values() if only in (None, machine.name)]
    quiet = await fleet.reports(db, "quiet", of=only)
    return FleetView(
        await fleet.count_joined(db),
        missed,
        sorted(map(known.job, known.wrong), key=lambda status: -(status.since or 0)),
        await fleet.count_reports(db, "job", but_for=[*known.unseen]),
        [*map(known.run, await fleet.reports(db, "run", of=only))],
        [*(silence_of(m, now) for m in missed if not m.sleeps), *chain(*known.problems.values())],
        [each for each in quiet if each.facts.get("held_until", now + 1) > now],
        next(map(known.run, await fleet.last_report(db, "ended")), None),
    )


def silence_of(machine: Machine, now: float) -> Problem:
    how = "silent" if machine.is_silent else "out of reach" if machine.version else "not heard yet"
    since, subject = machine.last_seen_at or now, f"!machine {machine.name}"
    facts = {"casts_doubt": True, "is_derived": True}
    found = Problem(subject, machine.name, "silent", since, how, facts=facts)
    return replace(found, is_quiet=not machine.is_silent)


async def first_jobs(
    db: Reader, now: float, silent_after: float, most: int
) -> tuple[list[JobStatus], Counter[str]]:
    """What is wrong comes first. The rest, which may be many thousands, are counted by health."""
    known = await _Context.read(db, now, silent_after)

    def standing(job: Reported) -> str:
        if job.state in known.kinds:
            return job.state
        return "unknown" if job.machine in known.unseen else _health(job)

    reported = sorted(await fleet.reports(db, "job"), key=lambda job: job.state not in known.kinds)
    return [*map(known.job, reported[:most])], Counter(map(standing, reported[most:]))


def name_of(reported: Reported) -> str:
    return f"{reported.machine}:{reported.facts['name']}"


def kind_of(reported: str) -> str:
    """A machine's kind of problem, if it is a plain word or two. Any other is shown as a fault.

    Only the hub can say that a machine is silent.
    """
    is_plain = re.fullmatch(r"[a-z]{1,16}([ -][a-z]{1,16})?", reported)
    return reported if is_plain and reported not in (*_CALM, "silent") else "fault"


def problem_of(machine: str, facts: Mapping[str, Any]) -> Problem:
    """From a machine's report."""
    is_its_own = facts["subject"].startswith("!runvigil")
    return Problem(
        subject=f"!{machine}:{facts['subject']}",
        name=f"{machine}:{' ' * is_its_own}{facts['name']}",
        kind=kind_of(facts["kind"]),
        since=facts["since"],
        reason=facts.get("reason"),
        run_id=f"{machine}:{facts['run_id']}" if facts.get("run_id") else None,
        failures=facts.get("failures", 0),
        facts={key: facts[key] for key in facts.keys() & SHARED_FACTS},
        machine=machine,
        muted_until=facts.get("muted_until"),
    )


@dataclass(frozen=True, slots=True)
class _Context:
    """The unseen machines and the problems, which give each reported job and run its state."""

    unseen: dict[str, Machine]
    kinds: set[str]
    """Of problems. A job's reported state is one of these if the job is in trouble."""
    wrong: list[Reported]
    problems: dict[str, list[Problem]]
    """By their subject's name."""

    @staticmethod
    async def read(
        db: Reader, now: float, silent_after: float, only: str | None = None
    ) -> "_Context":
        unseen = await fleet.unseen_since(db, now - max(silent_after / 2, 3))
        reported = await fleet.reports(db, "problem", of=only)
        kinds = {*JOB_KINDS, "fault", *(kind_of(each.facts["kind"]) for each in reported)}
        wrong = await fleet.reports(db, "job", of=only, states=[*kinds])
        known = _Context({machine.name: machine for machine in unseen}, kinds, wrong, {})
        for each in reported:
            problem = problem_of(each.machine, each.facts)
            muted_until = problem.muted_until if (problem.muted_until or 0) > now else None
            problem = replace(problem, last_seen_at=known.seen(each), muted_until=muted_until)
            known.problems.setdefault(problem.name, []).append(problem)
        return known

    def seen(self, reported: Reported) -> float | None:
        machine = self.unseen.get(reported.machine)
        return machine.last_seen_at if machine else None

    def run(self, reported: Reported) -> RemoteRun:
        return RemoteRun(reported.machine, self.seen(reported), **reported.facts)

    def job(self, reported: Reported) -> JobStatus:
        machine, facts, name = reported.machine, reported.facts, name_of(reported)
        shared = {key: facts[key] for key in facts.keys() & Job.__dataclass_fields__}
        shared |= {"key": name, "name": name, "action": f"{machine}:{facts['action']}"}
        return JobStatus(
            Job(kind="one-off" if facts.get("is_a_one_off") else "action", **shared),
            _health(reported),
            facts.get("since"),
            facts.get("next_at"),
            facts.get("paused", False),
            facts.get("muted_until"),
            machine,
            self.seen(reported),
            self.problems.get(name, ()),
        )


def _health(job: Reported) -> Health:
    """A health that only a later release knows is shown as new."""
    return cast(Health, job.facts["health"] if job.facts["health"] in get_args(Health) else "new")
