"""Lists every job with its current state, and finds jobs by name."""

import difflib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from actions.base.phrases import first_few
from actions.base.refusal import UnknownName
from actions.catalogue.action import Action
from actions.catalogue.catalogue import offer_matches, step_names
from actions.health import mutes, rules
from actions.health.rules import WRONG
from actions.jobs.schedules import Upcoming, keys_of
from store import jobs
from store.database import Reader
from store.jobs import Health, Job
from store.problems import Problem
from store.runs import FOR_OTHER_WORK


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
    """Set if the job's machine is out of reach. All the rest is then as of this time."""
    problems: Sequence[Problem] = ()

    @property
    def name(self) -> str:
        return self.job.name

    @property
    def is_wrong(self) -> bool:
        return bool(self.problems) or self.health in WRONG


async def statuses(
    db: Reader,
    actions: Mapping[str, Action],
    upcoming: Sequence[Upcoming],
    problems: Sequence[Problem],
    now: float,
) -> list[JobStatus]:
    """Every job: those with problems, in the order of `problems`, and then the rest by name."""
    muted, own = await mutes.read(db), defaultdict(list)
    for problem in problems:
        own[problem.subject].append(problem)
    places = {key: place for place, key in enumerate(own)}
    times = {key: time for time in upcoming for key in keys_of(time.action, actions[time.action])}
    found = []
    for job in _known(await jobs.everything(db), actions):
        job, time = with_current_settings(job, actions), times.get(job.key)
        paused, expected_at = bool(time and time.paused), job.due_at if job.is_a_line else None
        next_at = time.at if time and not paused else expected_at
        facts = *_health(job, own[job.key], now), next_at, paused, muted.until(job.key, now)
        if job.kind != "one-off" or own[job.key]:
            found.append(JobStatus(job, *facts, problems=own[job.key]))
    return sorted(found, key=lambda s: (places.get(s.job.key, len(places)), s.name.casefold()))


def _health(job: Job, problems: Sequence[Problem], now: float) -> tuple[Health, float | None]:
    """A job's health, and since when. Only for a cron line does "late" outrank "failing"."""
    late = next((each for each in problems if each.kind == "late"), None)
    if late and (job.is_a_line or rules.by_results(job) not in WRONG):
        return "late", late.since
    if rules.has_lapsed(job, now):
        return "ok" if job.last_success_at else "new", job.last_success_at
    return rules.by_results(job), job.since


def with_current_settings(job: Job, actions: Mapping[str, Action]) -> Job:
    """Update `recurs`: an action's job recurs while it is scheduled, or started for other work."""
    recurs = job.is_a_line or is_scheduled(job, actions) or job.last_origin == FOR_OTHER_WORK
    return replace(job, recurs=recurs) if job.kind == "action" and recurs != job.recurs else job


def is_scheduled(job: Job, actions: Mapping[str, Action]) -> bool:
    action = actions.get(job.action)
    return bool(action and action.schedule and job.key in keys_of(job.action, action))


def named(known: Sequence[JobStatus], words: Sequence[str]) -> list[JobStatus]:
    """The job that the words name. An action's name alone means the jobs of all its choices."""
    asked = " ".join(words)
    for spelling in (str, str.casefold):
        wanted = f"{spelling(asked)} "
        if found := [one for one in known if f"{spelling(one.name)} ".startswith(wanted)]:
            return found
    names = [one.name for one in known]
    offer_matches("Unknown job", words, map(str.split, names))
    if alike := difflib.get_close_matches(asked, names, n=3):
        raise UnknownName("Unknown job", f"Did you mean {first_few(alike, 5)}?", asked)
    raise UnknownName("Unknown job", "Look at jobs for their names.", asked)


def _known(stored: list[Job], actions: Mapping[str, Action]) -> list[Job]:
    """The stored jobs that are still declared, and each action that has never run, except steps."""
    known = {job.key: job for job in stored if is_declared(job, actions)}
    accounted_for = {job.action for job in known.values()} | step_names(actions)
    for name, action in actions.items():
        if action.schedule or name not in accounted_for:
            for key in keys_of(name, action) if action.schedule else [name]:
                known.setdefault(key, Job(key, key, name, "action"))
    return list(known.values())


def is_declared(job: Job, actions: Mapping[str, Action]) -> bool:
    """Whether the settings still have a job's action and choices.

    A choice may hold spaces, so the choices are stripped from the job's name one by one.
    """
    if job.kind != "action" or (action := actions.get(job.action)) is None:
        return job.kind != "action"
    if action.lists_its_choices:
        return job.name != job.action
    rests = {job.name.removeprefix(job.action)}
    for values in action.choices.values():
        rests = {r[len(v) + 1 :] for r in rests for v in values if r.startswith(f" {v}")}
    return "" in rests
