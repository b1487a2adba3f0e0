"""Starts scheduled actions and posts status pushes, keeping their next times over restarts."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import tzinfo
from typing import Any

from actions.base.durations import HOUR
from actions.base.partly_failed import PartlyFailed
from actions.base.refusal import Refusal
from actions.catalogue.catalogue import Catalogue
from actions.catalogue.launch import Request
from actions.jobs import pauses, timetable
from actions.jobs.pauses import FOR_GOOD, Pauses
from actions.jobs.timetable import Due, Rule
from actions.runs import alarms, notices
from actions.runs.alarms import Unrecorded
from actions.runs.runner import Runner
from store import marks, outbox, runs
from store.database import Reader
from store.outbox import Notice, StoredNotice

PUSH = "status"
"""The push's name in the timetable. No action can have this name."""

_NEXT = "next"


@dataclass(frozen=True, slots=True)
class Upcoming:
    action: str
    at: float
    paused: bool
    paused_until: float | None = None


@dataclass(frozen=True, slots=True)
class MissedTimes:
    times: int
    first: float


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
        end = held.until(name, now)
        times.append(Upcoming(name, rule.after(now), bool(end), None if end == FOR_GOOD else end))
    return sorted(times, key=lambda time: time.at)


async def step(
    runner: Runner, catalogue: Catalogue, rules: Mapping[str, Rule], now: float
) -> float:
    """Do what is due, and return when to come back."""
    store = runner.store
    stored = await marks.of_kind(store.read, _NEXT)
    held = await pauses.read(store.read)
    ahead: dict[str, list[Any]] = {}
    news, missed, errors = [], {}, []
    for name, rule in rules.items():
        known_rule, expected = stored.get(name, (None, 0))
        following = rule.after(now)
        if known_rule == str(rule) and expected > now:
            following = min(expected, following)  # The clock may have been set back.
        elif known_rule == str(rule) and name == PUSH:
            news += await _push(store.read, expected, now)
        elif known_rule == str(rule) and (due := _due(name, rule, expected, now, held)):
            try:
                news += await _start(runner, catalogue, name, due.now)
            except Exception as error:
                errors.append(error)
                following = expected  # It stays due, and so the step fails until it is put right.
            else:
                if times := await _without_a_run(store.read, name, due.missed):
                    missed[name] = MissedTimes(len(times), times[0])
        ahead[name] = [str(rule), following]
    if missed and alarms.raised(store.folder):
        for name, each in missed.items():
            alarms.note_unrecorded(store.folder, Unrecorded(name, each.first, each.times))
    elif missed:
        news.append(Missed(missed).addressed("schedules", now, str(now)))
    # A crash before this commit repeats the step, and the request's key keeps that to one run.
    if ahead != stored or news:
        async with store.write() as tx:
            await marks.replace_kind(tx, _NEXT, ahead)
            for notice in news:
                await outbox.post(tx, notice)
    soonest = min((time for _, time in ahead.values() if time > now), default=float("inf"))
    if errors:
        raise PartlyFailed(errors[0], soonest - now)
    return soonest


def not_started(name: str, refusal: Refusal, at: float) -> StoredNotice:
    """Nobody is there to see the refusal, so it is told, at most once an hour."""
    return NotStarted(name, refusal.cause).addressed(f"schedule:{name}", at, f"{at // HOUR:.0f}")


def _due(name: str, rule: Rule, expected: float, now: float, held: Pauses) -> Due | None:
    """A time that was paused is neither run nor missed, even if the service was down for it."""
    while expected <= now and (end := held.until(name, expected)):
        expected = rule.after(min(end, now))
    due = timetable.due(rule, expected, now)
    is_held = held.until(name, now) or (due.now and held.until(name, due.now))
    due = Due(None if is_held else due.now, [at for at in due.missed if not held.until(name, at)])
    return due if due.now or due.missed else None


async def _without_a_run(db: Reader, name: str, times: list[float]) -> list[float]:
    """A step that died before its own commit has left its time due, though the run was recorded."""
    return [at for at in times if not await runs.by_request(db, _key(name, at))]


def _key(name: str, at: float) -> str:
    return f"schedule {name} {at:.0f}"


async def _push(db: Reader, expected: float, now: float) -> list[StoredNotice]:
    """A push is worded when it is sent, so one that still waits will do for this one too."""
    waiting = any(notice.subject == "push" for notice in await outbox.pending(db))
    return [] if waiting else [StatusReport().addressed("push", now, str(expected))]


async def _start(
    runner: Runner, catalogue: Catalogue, name: str, at: float | None
) -> list[StoredNotice]:
    launch = catalogue.unattended_launch(name)
    if at is None:  # All its times were missed. If we were at fault, that must be over first.
        await runner.rehearse(launch)
        return []
    request = Request("schedule", key=_key(name, at))
    try:
        run = (await runner.start_soon(launch, request)).run
    except Refusal as refusal:
        return [not_started(name, refusal, at)]
    if run.request == request.key:
        return []
    # One note for each run that is in the way, however many times it outlasts.
    return [notices.about(run, Overlapped(at), at)]
