"""The scheduler: starts due actions and posts the status push. Next times survive a restart.

A round is the runs of one time under `schedule_choices = "all"`: one for each choice. Those that
find the queue full stay owed.
"""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import tzinfo
from typing import Any

from actions.base import clock
from actions.base.errors import PartlyFailed
from actions.base.refusal import Refusal
from actions.catalogue.action import Action
from actions.catalogue.catalogue import Catalogue
from actions.catalogue.launch import Launch, Request
from actions.health import pauses
from actions.health.pauses import Pauses
from actions.health.spans import FOREVER
from actions.jobs import timetable
from actions.jobs.timetable import LATE_LIMIT, NEVER, Due, Rule
from actions.runs import admission, alarms, reconciler
from actions.runs.admission import QueueFull
from actions.runs.alarms import Unrecorded
from actions.runs.judge import Verdict
from actions.runs.runner import Runner
from store import codec, jobs, marks, outbox, queue, runs
from store.cause import SKIPPED, Cause
from store.database import Reader, Store, Writer
from store.jobs import Job
from store.outbox import Notice, StoredNotice
from store.runs import Ending, Run

PUSH = "status"
"""The push's name in the timetable. No action can have this name."""

MISSED = "runvigil was down or held up, or the machine slept"

_LOOK_FOR_ROOM_EVERY = 2.0
TIME_FOR_WHAT_CAN_WAIT = 10.0
"""Seconds that one step may spend on rounds and catch-ups, so that no other schedule is missed."""
EVERY_ACTION = "*"
"""Marks a boot as done for every action. As in cron, a later `@reboot` waits for the next boot."""


@dataclass(frozen=True, slots=True)
class Upcoming:
    action: str
    at: float | None
    """None if only a boot starts it."""
    paused: bool
    paused_until: float | None = None


class StatusReport(Notice, kind="status"):
    """The scheduled status message."""


def rules_of(catalogue: Catalogue, zone: tzinfo) -> dict[str, Rule]:
    actions = catalogue.actions.items()
    return {name: Rule(zone, action.schedule) for name, action in actions if action.schedule}


async def upcoming(db: Reader, rules: Mapping[str, Rule], now: float) -> list[Upcoming]:
    held, times = await pauses.read(db, now), []
    for name, rule in rules.items():
        at, end = rule.after(now), held.until(name, now)
        until = None if end == FOREVER else end
        times.append(Upcoming(name, None if at == NEVER else at, bool(end), until))
    return sorted(times, key=lambda time: time.at or NEVER)


async def step(
    runner: Runner, catalogue: Catalogue, rules: Mapping[str, Rule], now: float
) -> float:
    """Start what is due, and return the time at which to take the next step."""
    store = runner.store
    stored = await marks.of_kind(store.read, marks.NEXT)
    held, boot = await pauses.read(store.read, now), await _read_boot(store.read)
    owed = codec.load(dict[str, Occasion], await marks.of_kind(store.read, marks.OWED))
    starter = Starter(runner, catalogue, {n: owed[n] for n in owed if n in rules})
    next_marks: dict[str, list[Any]] = {}
    pushes, errors, booted, due_times = [], [], [], {}
    for name, rule in rules.items():
        following, era, expected = _advance(rule, stored.get(name), now)
        due = Due(None, [])
        if expected is not None and name == PUSH:
            pushes += await _push(store.read, expected, now)
        elif expected is not None:
            due = _due(name, rule, expected, now, held)
        is_paused, is_booting = held.until(name, now), rule.at_boot and boot.owes(name)
        missed = due.missed
        stem = " ".join([name, *map(str, era)])
        occasion = Occasion(due.now, _key(stem, due.now), is_late=False) if due.now else None
        if due.missed and catalogue.actions[name].catch_up and not is_paused:
            last = due.now or due.missed[-1]
            occasion, due = Occasion(last, _key(stem, last), is_late=True), Due(last, [])
        if is_booting and not is_paused:  # One run will do for a time that has come as well.
            occasion = Occasion(now, f"boot {name} {boot.id}", is_late=True)
        try:
            if occasion:
                await starter.begin(name, occasion)
            elif name in owed and not is_paused:
                await starter.go_on(name)
            elif due.missed:  # If we were at fault, that must be over before they are told.
                await runner.rehearse(catalogue.unattended_launch(name))
        except Exception as error:
            errors.append(error)
            if expected is not None and (due.now or due.missed):
                following = expected  # It stays due, so the step fails until this is put right.
        else:
            booted += [name] if is_booting else []
            if times := [*missed, occasion.at] if occasion else missed:
                why = starter.refused.get(name) or (None if occasion else MISSED)
                due_times[name] = times, why
            if due.missed and alarms.raised(store.folder):
                await _note_for_the_all_clear(store, name, stem, due.missed)
        if following != NEVER:
            next_marks[name] = [str(rule), following, *era]
    if not errors and boot.owes(EVERY_ACTION):
        booted = [EVERY_ACTION]
    # A crash before this commit repeats the step, and the request's key keeps that to one run.
    if next_marks != stored or pushes or booted or starter.owed != owed:
        async with store.write() as tx:
            await marks.replace_kind(tx, marks.NEXT, next_marks)
            await jobs.forget_due_times(tx, [n for n in rules if _is_unchanged(n, rules, stored)])
            for name, (times, why) in due_times.items():
                for key in keys_of(name, catalogue.actions[name]):
                    await _note_due_times(tx, Job(key, key, name, "action", True), times, why)
            await note_booted(tx, booted)
            await marks.replace_kind(tx, marks.OWED, starter.owed)
            for notice in pushes:
                await outbox.post(tx, notice)
    soonest = min((time for _, time, *_ in next_marks.values() if time > now), default=NEVER)
    if any(not held.until(name, now) for name in starter.owed):
        soonest = min(soonest, now + _LOOK_FOR_ROOM_EVERY)
    await _skip_unscheduled_paused_runs(store, (held.new_names.get(n, n) for n in rules))
    if errors:
        raise PartlyFailed(errors[0], soonest - now)
    return soonest


def _advance(
    rule: Rule, mark: list[Any] | None, now: float
) -> tuple[float, list[int], float | None]:
    """Return a schedule's next time, its era, and its stored time if that has come.

    `mark` is stored as the rule, the next time and the era. The era is empty until the clock is
    set back, and then counts how often, so that times which repeat get new request keys.
    """
    known_rule, expected, *era = mark or (None, 0)
    following = rule.after(now)
    if known_rule != str(rule):
        return following, era, None
    if expected <= now:
        return following, era, expected
    if following < expected and _times_repeat(rule, expected, now):
        era = [sum(era) + 1]
    return min(expected, following), era, None


def keys_of(name: str, action: Action) -> list[str]:
    """The keys of the jobs that an action's schedule runs: one for each set of choices."""
    return [" ".join([name, *choices]) for choices in action.scheduled_choices]


async def _note_due_times(tx: Writer, job: Job, times: Sequence[float], why: str | None) -> None:
    """Record on a job the due times that no run has covered yet."""
    job = await jobs.get(tx, job.key) or job
    if max(job.covered_at, job.last_due_at or 0) > clock.now().at + clock.JITTER:  # Set back.
        job = replace(job, covered_at=0, due_at=None, last_due_at=None)
    if owed := [at for at in (job.last_due_at, *times) if at and at > job.covered_at]:
        first = job.due_at if job.owed_since else min(owed)
        await jobs.put(tx, replace(job, due_at=first, last_due_at=max(owed), not_run=why))


async def unattended(db: Reader, rules: Mapping[str, Rule], now: float) -> dict[str, float]:
    """For each schedule, the first due time that has passed without the service handling it."""
    stored = await marks.of_kind(db, marks.NEXT)
    come = {name: at for name, (_, at, *_) in stored.items() if at <= now and name in rules}
    return {name: at for name, at in come.items() if _is_unchanged(name, rules, stored)}


def _is_unchanged(name: str, rules: Mapping[str, Rule], stored: Mapping[str, Any]) -> bool:
    """Whether a schedule's rule is the stored one. The due times of a replaced rule are dropped.

    Nothing is stored for a rule that has only `@reboot`.
    """
    if name not in stored:
        return not rules[name].expressions
    return bool(stored[name][0] == str(rules[name]))


async def rename(tx: Writer, new_names: Mapping[str, str]) -> None:
    """Copy the scheduler's state to new names. Its next step drops the old names."""
    for kind in (marks.NEXT, marks.OWED, marks.BOOTED):
        await marks.copy(tx, kind, new_names)


async def _skip_unscheduled_paused_runs(store: Store, scheduled: Iterable[str]) -> None:
    """Skip the paused runs whose schedule was removed.

    For a retry, the failure before now counts.
    """
    for run in await queue.paused_except(store.read, scheduled):
        skip = Ending("cancelled", Cause.CANCELLED, clock.now().at, SKIPPED)
        async with store.write() as tx:
            await reconciler.record(tx, run, Verdict(ending=skip))


def _times_repeat(rule: Rule, expected: float, now: float) -> bool:
    """Whether the clock was set back so far that the rule's times repeat.

    A fixed time of day never repeats, and nor does any time if the clock has lost only seconds.
    """
    return rule.follows_the_clock and rule.after(now + LATE_LIMIT) < expected


def _due(name: str, rule: Rule, expected: float, now: float, held: Pauses) -> Due:
    """The due times outside pauses.

    A paused time is neither run nor missed, even during an outage.
    """
    while expected <= now and (end := held.until(name, expected)):
        expected = rule.after(min(end, now))
    due = timetable.due(rule, expected, now)
    is_held = held.until(name, now) or (due.now and held.until(name, due.now))
    return Due(None if is_held else due.now, [at for at in due.missed if not held.until(name, at)])


async def _note_for_the_all_clear(store: Store, name: str, stem: str, times: list[float]) -> None:
    """Note the missed times that have no run, for the all-clear of an alarm to name.

    A step that died before its commit leaves its time due, even though the run was recorded.
    """
    if times := [at for at in times if not await runs.by_request(store.read, _key(stem, at))]:
        alarms.note_unrecorded(store.folder, Unrecorded(name, times[0], len(times)))


def _key(stem: str, at: float) -> str:
    return f"schedule {stem} {at:.0f}"


async def _push(db: Reader, expected: float, now: float) -> list[StoredNotice]:
    """The status push to post, if none is waiting. One that waits is worded when it is sent."""
    waiting = any(notice.subject == "push" for notice in await outbox.pending(db))
    return [] if waiting else [StatusReport().addressed("push", now, str(expected))]


@dataclass(frozen=True, slots=True)
class Occasion:
    """One due time of a schedule, or one boot. `key` identifies its request."""

    at: float
    key: str
    is_late: bool
    """It is a catch-up or a boot, so many others may be starting at the same time."""
    left: list[list[str]] = field(default_factory=list)
    """The choices of each run that it still owes, once it has begun."""


class Starter:
    """Starts the runs of one scheduler step, and collects what was refused or is still owed."""

    def __init__(self, runner: Runner, catalogue: Catalogue, owed: Mapping[str, Occasion]) -> None:
        self._runner = runner
        self._db = runner.store.read
        self._catalogue = catalogue
        rounds = sum(each.schedule_choices == "all" for each in catalogue.actions.values())
        self._most_of_a_round = max(1, admission.MOST_WAITING // 2 // max(1, rounds))
        """How many runs of one round may wait. All rounds together leave half of the queue free."""
        self._ends_at = time.monotonic() + TIME_FOR_WHAT_CAN_WAIT
        self.owed = dict(owed)
        self.refused: dict[str, str] = {}

    async def begin(self, name: str, occasion: Occasion) -> None:
        """Start an occasion's runs.

        Choices that are still owed go first, so that none is starved.
        """
        owed = self.owed.get(name, occasion).left
        choices = self._catalogue.actions[name].scheduled_choices
        in_turn = sorted(choices, key=lambda each: each not in owed)
        await self._start(name, replace(occasion, left=in_turn))

    async def go_on(self, name: str) -> None:
        """Start more of the runs that an earlier step left owed."""
        if await queue.length(self._db) < admission.MOST_WAITING_UNASKED:
            await self._start(name, self.owed[name])

    async def _start(self, name: str, occasion: Occasion) -> None:
        scheduled = self._catalogue.actions[name].scheduled_choices
        left = [each for each in occasion.left if each in scheduled]
        is_a_round = len(scheduled) > 1
        insists = occasion.is_late or is_a_round
        waiting = await queue.count_scheduled(self._db, name) if is_a_round else 0
        while left and waiting < self._most_of_a_round:
            if insists and time.monotonic() > self._ends_at:
                break
            key = occasion.key if left[0] == scheduled[0] else " ".join([occasion.key, *left[0]])
            request = Request("schedule", key=key, is_patient=is_a_round)
            try:
                launch = self._catalogue.scheduled_launch(name, left[0])
                run = await self._trigger(launch, request, insists=insists)
            except Refusal as refusal:
                if not (insists and isinstance(refusal, QueueFull)):
                    self.refused[name] = refusal.cause
                    left = []
                break
            del left[0]
            waiting += run.request == key and run.waiting_for is not None
        self.owed.pop(name, None)
        if left:
            self.owed[name] = replace(occasion, left=left)

    async def _trigger(self, launch: Launch, request: Request, *, insists: bool) -> Run:
        """Trigger a run. If it is refused and `insists` is set, queue it for a free place."""
        try:
            return (await self._runner.start_soon(launch, request)).run
        except Refusal:
            if not insists:
                raise
        return (await self._runner.start_soon(launch, replace(request, queues=True))).run


@dataclass(frozen=True, slots=True)
class Boot:
    """The current boot, and the actions whose `@reboot` run it has had."""

    id: str
    done: frozenset[str]

    def owes(self, action: str) -> bool:
        return self.done.isdisjoint((EVERY_ACTION, action))


async def _read_boot(db: Reader) -> Boot:
    boot, stored = clock.now().boot, await marks.of_kind(db, marks.BOOTED)
    return Boot(boot, frozenset(name for name, last in stored.items() if last == boot))


async def note_booted(tx: Writer, actions: Iterable[str]) -> None:
    for action in actions:
        await marks.put(tx, marks.BOOTED, action, clock.now().boot)
