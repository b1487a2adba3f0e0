"""Starts scheduled actions and posts status pushes, keeping their next times over restarts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import tzinfo
from typing import Any

from actions.base.durations import HOUR
from actions.base.partly_failed import PartlyFailed
from actions.base.refusal import Refusal
from actions.catalogue.catalogue import Catalogue
from actions.catalogue.launch import Launch, Request
from actions.jobs import boots, pauses, timetable
from actions.jobs.pauses import FOR_GOOD, Pauses
from actions.jobs.timetable import NEVER, Due, Rule
from actions.runs import alarms, notices
from actions.runs.alarms import Unrecorded
from actions.runs.runner import Runner
from store import jobs, marks, outbox, runs
from store.database import Reader
from store.outbox import Notice, StoredNotice
from store.runs import Run

PUSH = "status"
"""The push's name in the timetable. No action can have this name."""

_NEXT = "next"


@dataclass(frozen=True, slots=True)
class Upcoming:
    action: str
    at: float | None
    """None if only a boot starts it."""
    paused: bool
    paused_until: float | None = None


@dataclass(frozen=True, slots=True)
class MissedTimes:
    times: int
    first: float


@dataclass(frozen=True, slots=True)
class _Occasion:
    at: float
    key: str
    is_late: bool
    """It comes with the service's return, as many others may."""


class Missed(Notice, kind="missed", unwrapped=True):
    schedules: dict[str, MissedTimes]


class Overlapped(Notice, kind="overlapped"):
    at: float


class NotStarted(Notice, kind="not_started"):
    action: str
    cause: str


class StatusReport(Notice, kind="status"):
    """The push, and the reply to whoever asks for the same."""

    skip: int = 0


def rules_of(catalogue: Catalogue, zone: tzinfo) -> dict[str, Rule]:
    actions = catalogue.actions.items()
    return {name: Rule(zone, action.schedule) for name, action in actions if action.schedule}


async def upcoming(db: Reader, rules: Mapping[str, Rule], now: float) -> list[Upcoming]:
    held, times = await pauses.read(db), []
    for name, rule in rules.items():
        at, end = rule.after(now), held.until(name, now)
        until = None if end == FOR_GOOD else end
        times.append(Upcoming(name, None if at == NEVER else at, bool(end), until))
    return sorted(times, key=lambda time: time.at or NEVER)


async def step(
    runner: Runner, catalogue: Catalogue, rules: Mapping[str, Rule], now: float
) -> float:
    """Do what is due, and return when to come back."""
    store = runner.store
    stored = await marks.of_kind(store.read, _NEXT)
    held, boot = await pauses.read(store.read), await boots.read(store.read)
    ahead: dict[str, list[Any]] = {}
    news, missed, errors, booted = [], {}, [], []
    for name, rule in rules.items():
        known_rule, expected = stored.get(name, (None, 0))
        following, due = rule.after(now), Due(None, [])
        if known_rule == str(rule) and expected > now:
            following = min(expected, following)  # The clock may have been set back.
        elif known_rule == str(rule) and name == PUSH:
            news += await _push(store.read, expected, now)
        elif known_rule == str(rule):
            due = _due(name, rule, expected, now, held)
        is_paused, is_owed = held.until(name, now), rule.at_boot and boot.owes(name)
        turn = _Occasion(due.now, _key(name, due.now), is_late=False) if due.now else None
        if due.missed and catalogue.actions[name].catch_up and not is_paused:
            last = due.now or due.missed[-1]
            turn, due = _Occasion(last, _key(name, last), is_late=True), Due(last, [])
        if is_owed and not is_paused:  # One run will do for a time that has come as well.
            turn = _Occasion(now, f"boot {name} {boot.id}", is_late=True)
        try:
            if turn:
                news += await _start(runner, catalogue.scheduled_launches(name), turn)
            elif due.missed:  # If we were at fault, that must be over before they are told.
                await runner.rehearse(catalogue.unattended_launch(name))
        except Exception as error:
            errors.append(error)
            if due.now or due.missed:
                following = expected  # It stays due, and so the step fails until it is put right.
        else:
            booted += [name] if is_owed else []
            if times := await _without_a_run(store.read, name, due.missed):
                missed[name] = MissedTimes(len(times), times[0])
        if following != NEVER:
            ahead[name] = [str(rule), following]
    if not errors and boot.owes(boots.EVERY_ACTION):
        booted = [boots.EVERY_ACTION]
    if missed and alarms.raised(store.folder):
        for name, each in missed.items():
            alarms.note_unrecorded(store.folder, Unrecorded(name, each.first, each.times))
    elif missed:
        news.append(Missed(missed).addressed("schedules", now, str(now)))
    # A crash before this commit repeats the step, and the request's key keeps that to one run.
    if ahead != stored or news or booted:
        async with store.write() as tx:
            await marks.replace_kind(tx, _NEXT, ahead)
            await boots.note_done(tx, booted)
            for notice in news:
                await outbox.post(tx, notice)
    soonest = min((time for _, time in ahead.values() if time > now), default=NEVER)
    if errors:
        raise PartlyFailed(errors[0], soonest - now)
    return soonest


def not_started(name: str, refusal: Refusal, at: float) -> StoredNotice:
    """Nobody is there to see the refusal, so it is told, at most once an hour."""
    return NotStarted(name, refusal.cause).addressed(f"schedule:{name}", at, f"{at // HOUR:.0f}")


def _due(name: str, rule: Rule, expected: float, now: float, held: Pauses) -> Due:
    """A time that was paused is neither run nor missed, even if the service was down for it."""
    while expected <= now and (end := held.until(name, expected)):
        expected = rule.after(min(end, now))
    due = timetable.due(rule, expected, now)
    is_held = held.until(name, now) or (due.now and held.until(name, due.now))
    return Due(None if is_held else due.now, [at for at in due.missed if not held.until(name, at)])


async def _without_a_run(db: Reader, name: str, times: list[float]) -> list[float]:
    """A step that died before its own commit has left its time due, though the run was recorded."""
    return [at for at in times if not await runs.by_request(db, _key(name, at))]


def _key(name: str, at: float) -> str:
    return f"schedule {name} {at:.0f}"


async def _push(db: Reader, expected: float, now: float) -> list[StoredNotice]:
    """A push is worded when it is sent, so one that still waits will do for this one too."""
    waiting = any(notice.subject == "push" for notice in await outbox.pending(db))
    return [] if waiting else [StatusReport().addressed("push", now, str(expected))]


async def _start(runner: Runner, launches: Sequence[Launch], turn: _Occasion) -> list[StoredNotice]:
    is_a_round, skipped = len(launches) > 1, []
    for number, launch in enumerate(launches):
        key = " ".join([turn.key, *launch.choices]) if number else turn.key
        request = Request("schedule", key=key, is_patient=is_a_round)
        try:
            run = await _trigger(runner, launch, request, insists=turn.is_late or is_a_round)
        except Refusal as refusal:
            return [not_started(launch.name, refusal, turn.at)]
        if run.request != key and await _is_news_that_it_is_in_the_way(runner.store.read, run):
            # One note for each run that is in the way, however many times it outlasts.
            skipped.append(notices.about(run, Overlapped(turn.at), turn.at))
    return skipped[:1]


async def _is_news_that_it_is_in_the_way(db: Reader, run: Run) -> bool:
    """A retry is there to spare the phone, and an incident has had its one alert."""
    job = await jobs.get(db, run.job_key or "")
    return run.attempt == 1 and (job is None or job.told == "ok")


async def _trigger(runner: Runner, launch: Launch, request: Request, *, insists: bool) -> Run:
    """One that `insists` waits for a free place, where another is refused."""
    try:
        return (await runner.start_soon(launch, request)).run
    except Refusal:
        if not insists:
            raise
    return (await runner.start_soon(launch, replace(request, queues=True))).run
