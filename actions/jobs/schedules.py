"""Starts scheduled actions and posts status pushes, keeping their next times over restarts."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import tzinfo
from typing import Any

from actions.base.clock import HOUR
from actions.base.partly_failed import PartlyFailed
from actions.base.refusal import Refusal
from actions.catalogue.catalogue import Catalogue
from actions.catalogue.launch import Request
from actions.jobs import timetable
from actions.jobs.timetable import Rule
from actions.runs import alarms, notices
from actions.runs.alarms import Unrecorded
from actions.runs.runner import Runner
from store import marks, outbox
from store.database import Reader, Store
from store.outbox import Notice

PUSH = "status"
"""The push's name in the timetable, and the kind of its notice. No action can have this name."""
MISSED = "missed"
OVERLAPPED = "overlapped"
REFUSED = "not_started"

_NEXT = "next"
_PAUSED = "paused"


@dataclass(frozen=True, slots=True)
class Upcoming:
    action: str
    at: float
    paused: bool


def rules_of(catalogue: Catalogue, zone: tzinfo) -> dict[str, Rule]:
    actions = catalogue.actions.items()
    return {name: Rule(zone, action.schedule) for name, action in actions if action.schedule}


async def upcoming(db: Reader, rules: Mapping[str, Rule], now: float) -> list[Upcoming]:
    paused = await marks.of_kind(db, _PAUSED)
    times = (Upcoming(name, rule.after(now), name in paused) for name, rule in rules.items())
    return sorted(times, key=lambda time: time.at)


async def set_paused(store: Store, catalogue: Catalogue, name: str, paused: bool) -> None:
    if not catalogue.actions[name].schedule:
        raise Refusal(f"{name} has no schedule", "Only a scheduled action can be paused.")
    async with store.write() as tx:
        await (marks.put(tx, _PAUSED, name, True) if paused else marks.drop(tx, _PAUSED, name))


async def step(
    runner: Runner, catalogue: Catalogue, rules: Mapping[str, Rule], now: float
) -> float:
    """Do what is due, and return when to come back."""
    store = runner.store
    stored = await marks.of_kind(store.read, _NEXT)
    paused = await marks.of_kind(store.read, _PAUSED)
    ahead: dict[str, list[Any]] = {}
    news, missed, errors = [], {}, []
    for name, rule in rules.items():
        known_rule, expected = stored.get(name, (None, 0))
        following = rule.after(now)
        if known_rule == str(rule) and expected > now:
            following = min(expected, following)  # The clock may have been set back.
        elif known_rule == str(rule) and name == PUSH:
            news += await _push(store.read, expected, now)
        elif known_rule == str(rule) and name not in paused:
            due = timetable.due(rule, expected, now)
            try:
                news += await _start(runner, catalogue, name, due.now)
            except Exception as error:
                errors.append(error)
                following = expected  # It stays due, and so the step fails until it is put right.
            else:
                if due.missed:
                    missed[name] = {"times": len(due.missed), "first": due.missed[0]}
        ahead[name] = [str(rule), following]
    if missed and alarms.raised(store.folder):
        for name, facts in missed.items():
            due_times = Unrecorded(name, facts["first"], int(facts["times"]))
            alarms.note_unrecorded(store.folder, due_times)
    elif missed:
        news.append(Notice("schedules", MISSED, now, str(now), missed))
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


def not_started(name: str, refusal: Refusal, at: float) -> Notice:
    """Nobody is there to see the refusal, so it is told, at most once an hour."""
    facts = {"action": name, "cause": refusal.cause}
    return Notice(f"schedule:{name}", REFUSED, at, f"{at // HOUR:.0f}", facts)


async def _push(db: Reader, expected: float, now: float) -> list[Notice]:
    """A push is worded when it is sent, so one that still waits will do for this one too."""
    waiting = any(notice.subject == "push" for notice in await outbox.pending(db))
    return [] if waiting else [Notice("push", PUSH, now, str(expected))]


async def _start(runner: Runner, catalogue: Catalogue, name: str, at: float | None) -> list[Notice]:
    launch = catalogue.unattended_launch(name)
    if at is None:  # All its times were missed. If we were at fault, that must be over first.
        await runner.rehearse(launch)
        return []
    request = Request("schedule", key=f"schedule {name} {at:.0f}")
    try:
        run = (await runner.start_soon(launch, request)).run
    except Refusal as refusal:
        return [not_started(name, refusal, at)]
    if run.request == request.key:
        return []
    # One note for each run that is in the way, however many times it outlasts.
    return [replace(notices.about(run, OVERLAPPED, at), facts={"at": at})]
