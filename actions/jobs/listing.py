"""Every job as it stands now, by the store and today's settings, and which ones a name means."""

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from actions.base.listing import first_few
from actions.base.refusal import Refusal
from actions.catalogue import matches
from actions.catalogue.action import Action
from actions.catalogue.steps import step_names
from actions.health import mutes, rules
from actions.health.rules import WRONG
from actions.jobs.schedules import Upcoming
from store import jobs
from store.database import Reader
from store.jobs import Health, Job


@dataclass(frozen=True, slots=True)
class JobStatus:
    job: Job
    health: Health
    since: float | None
    next_at: float | None
    paused: bool
    muted_until: float | None
    machine: str | None = None
    last_seen_at: float | None = None
    """Of a fleet's machine that is out of reach, so that all this is only as of then."""

    @property
    def name(self) -> str:
        return self.job.name

    @property
    def is_wrong(self) -> bool:
        return self.health in WRONG


async def statuses(
    db: Reader, actions: Mapping[str, Action], upcoming: Sequence[Upcoming], now: float
) -> list[JobStatus]:
    """What is wrong comes first, the worst and then the newest. The rest are in order of name."""
    muted = await mutes.read(db)
    times = {key: time for time in upcoming for key in keys_of(time.action, actions[time.action])}
    found = []
    for job in _known(await jobs.everything(db), actions):
        time = times.get(job.key)
        if job.kind == "action":
            job = replace(job, recurs=bool(time) or job.last_origin == "ledger")
        health, paused = rules.health_of(job, now), bool(time and time.paused)
        next_at = time.at if time and not paused else job.due_at
        status = JobStatus(
            job, health, rules.since(job, now), next_at, paused, muted.until(job, now)
        )
        if job.kind != "one-off" or status.is_wrong:
            found.append(status)
    return sorted(found, key=_urgency)


def keys_of(name: str, action: Action) -> list[str]:
    """Of the jobs that its schedule runs."""
    return [" ".join([name, *choices]) for choices in action.scheduled_choices]


def named(known: Sequence[JobStatus], words: Sequence[str]) -> list[JobStatus]:
    """One job, or for an action's name alone, the jobs of all its choices."""
    asked = " ".join(words)
    for spelling in (str, str.casefold):
        wanted = f"{spelling(asked)} "
        if found := [one for one in known if f"{spelling(one.name)} ".startswith(wanted)]:
            return found
    names = [one.name for one in known]
    matches.offer("Unknown job", words, map(str.split, names))
    if alike := difflib.get_close_matches(asked, names, n=3):
        raise Refusal("Unknown job", f"Did you mean {first_few(alike, 5)}?", asked)
    raise Refusal("Unknown job", "Look at jobs for their names.", asked)


def _known(stored: list[Job], actions: Mapping[str, Action]) -> list[Job]:
    """Those that the settings still have, and an action that has never run, but for a step."""
    known = {job.key: job for job in stored if job.kind != "action" or _is_declared(job, actions)}
    accounted_for = {job.action for job in known.values()} | step_names(actions)
    for name, action in actions.items():
        if action.schedule or name not in accounted_for:
            for key in keys_of(name, action) if action.schedule else [name]:
                known.setdefault(key, Job(key, key, name, "action"))
    return list(known.values())


def _is_declared(job: Job, actions: Mapping[str, Action]) -> bool:
    """A value may hold spaces, so the choices are taken off the name one by one."""
    if (action := actions.get(job.action)) is None:
        return False
    if action.lists_its_choices:
        return job.name != job.action
    rests = {job.name.removeprefix(job.action)}
    for values in action.choices.values():
        rests = {r[len(v) + 1 :] for r in rests for v in values if r.startswith(f" {v}")}
    return "" in rests


def _urgency(status: JobStatus) -> tuple[int, bool, float, str]:
    if not status.is_wrong:
        return 1, False, 0, status.name.casefold()
    is_less_pressing = bool(status.muted_until) or status.health == "flapping"
    return 0, is_less_pressing, -(status.since or 0), status.name
