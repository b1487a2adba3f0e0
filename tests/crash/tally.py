"""Holds what the store and the chat say against what the workers wrote and the storm did."""

import json
import re
import time
from bisect import bisect_right
from collections import Counter, defaultdict
from contextlib import suppress
from itertools import pairwise
from math import inf
from typing import NamedTuple

from actions.runs.orphans import is_alive
from bot.texts.status import UNSERVED
from tests.crash import alarms, reading, turns
from tests.crash.alerts import Alerts, Result
from tests.crash.reading import OF_RUNVIGIL, REPEAT
from tests.crash.storm import ALERT_CHAT, CHECKPOINT, Ticket
from tests.crash.troubles import AWAY, NEED_A_SMALL_DISK
from tests.crash.workloads import (
    CANCELLED,
    CLEAN_UP,
    COMPLETED,
    EXITED,
    FIRST_STEP,
    GRACE,
    LATE_LINE,
    PERIOD,
    SCHEDULED,
)
from tests.rig.machine import wait_for
from tests.simulation.checks import Incident, nothing_ran_twice

NAME = re.compile(
    r"(?<!, after )\b([a-z]+-\d+)\b(?: (triggered|started|completed|failed|cancelled))?"
)
CRON_LINE = "exec sh"
NO_TRANSCRIPT = "could not write its transcript"
SCHEDULES_GRACE = 300
BY_THE_STORM = "lost", "launch", "never started"
"""Causes that no worker can write down. Each must be earned by a kill or a trouble."""


class Record(NamedTuple):
    number: int
    run_id: str
    choices: str
    state: str
    cause: str | None
    exit_code: int | None
    parent: int | None
    request: str | None
    target_issue: str | None
    failure_reason: str | None
    triggered_at: float
    completed_at: float | None
    started_at: float | None
    waiting_for: str | None
    next_attempt: int | None
    action: str
    line: str | None

    @property
    def is_scheduled(self):
        return self.run_id.startswith(f"{SCHEDULED.name}-")

    @property
    def ticket(self):
        if self.is_scheduled:
            return self.run_id
        return self.target_issue or "".join(json.loads(self.choices))

    @property
    def job(self):
        return self.line or " ".join([self.action, *json.loads(self.choices)])

    @property
    def due_at(self):
        return int(self.request.split()[-1])


class Tally:
    def __init__(self, storm):
        self._storm = storm
        self._machine = storm.machine
        self._truth = storm.truth()
        columns = ", ".join(Record._fields)
        self.runs = [Record(*row) for row in self._machine.rows(f"SELECT {columns} FROM runs")]
        self._by_ticket = defaultdict(list)
        for run in self.runs:
            self._by_ticket[run.ticket].append(run)
        self.scheduled = [run for run in self.runs if run.is_scheduled]
        self._tickets = storm.tickets | {run.ticket: Ticket(SCHEDULED) for run in self.scheduled}
        self._children = defaultdict(list)
        for run in self.runs:
            self._children[run.parent].append(run)
        self._steps = {run.run_id for run in self.runs if run.parent}
        self.stalls = dict(self._machine.rows("SELECT id, stalls FROM work"))
        self._replies = [sent for sent in self._machine.api.messages if sent.chat != ALERT_CHAT]
        self._named = {
            (message.chat, name)
            for message in self._replies
            for name, _ in NAME.findall(message.versions[0])
            if name not in self._steps
        }
        self._sends = [
            sent.at for sent in self._machine.api.messages if not sent.text.startswith("🚨")
        ]
        origin = time.time() - time.monotonic()
        self.texts = reading.texts_in(self._machine.api, ALERT_CHAT, self._is_acknowledged, origin)

    def faults(self):
        """Each count of the report, with a line for each case."""
        claims, unreadable = reading.read_all(self.texts)
        own = [claim for claim in claims if claim.says in OF_RUNVIGIL]
        incidents = [*alarms.by_incident(self._storm.incidents, own)]
        return {
            "commands lost": [*self._commands_lost()],
            "workers started twice": [*self._started_twice()],
            "wrong verdicts": [*self._wrong_verdicts()],
            "steps not linked to their pipeline": [*self._unlinked_steps()],
            "unreadable alerts": unreadable,
            **self._of_the_alerts([claim for claim in claims if claim.says not in OF_RUNVIGIL]),
            "due runs miscounted": [*self._due_runs_miscounted(incidents)],
            "wrong alarms": [fault for each in incidents for fault in alarms.wrong_alarms(*each)],
            "unmarked repeats of a reply": [*self._unmarked_repeats()],
            **turns.faults(self._storm, self.runs, self._truth),
            "stray processes": [*self._strays()],
            "database damage": [*self._damage()],
            "errors of its own": [*self._errors()],
        }

    # The alerts

    def _of_the_alerts(self, claims):
        storm, alerts = self._storm, Alerts(self.results())
        alerts.add(LATE_LINE, Incident({"late"}, storm.began + GRACE))
        for entry in self.stalls:
            began = storm.entries[entry].terminal.began + CHECKPOINT
            alerts.add(entry, Incident({"stalled"}, began))
        for claim in claims:
            alerts.hear(claim)
        history = dict(self._machine.rows("SELECT name, failed FROM jobs"))
        return alerts.faults(storm.problems, history, len(storm.bot_ends) + len(storm.faults))

    def results(self):
        """The store gives only their order, and the names."""
        runs = {run.number: run for run in self.runs}
        ends = "SELECT run FROM events WHERE kind IN ('completed', 'failed', 'cancelled')"
        for (number,) in self._machine.rows(f"{ends} ORDER BY id"):
            run = runs[number]
            troubles = self._troubles(run.triggered_at, run.completed_at or inf)
            counts = run.ticket in self._tickets and not (run.parent or run.next_attempt)
            yield Result(
                runs[run.parent or number].job,
                run.run_id,
                self._has_failed(run) if counts else None,
                is_not_cleaned_up=counts and self._is_not_cleaned_up(run),
                may_lose_output=any(trouble in NEED_A_SMALL_DISK for trouble in troubles),
            )

    def _has_failed(self, run):
        """By its workload and what its worker wrote, unless the storm has had a hand in it."""
        steps = [step for step in self._children[run.number] if step.action != CLEAN_UP]
        if any(each.cause in BY_THE_STORM for each in (run, *steps)):
            return True
        verdict = self._verdict_of(run)
        return None if verdict == CANCELLED else verdict != COMPLETED

    def _verdict_of(self, run):
        has_passed = [run.run_id, "exit", "0"] in self._truth[run.ticket]
        return self._tickets[run.ticket].workload.verdict or (COMPLETED if has_passed else EXITED)

    def _is_not_cleaned_up(self, run):
        steps = self._children[run.number]
        needs_it = CLEAN_UP in self._tickets[run.ticket].workload.pipeline_keys and bool(steps)
        return needs_it and not any((s.action, s.state) == (CLEAN_UP, "completed") for s in steps)

    def _is_acknowledged(self, sent):
        """The bot has sent another since, with no fault of the Bot API or death of its own near."""
        following = [*self._sends[bisect_right(self._sends, sent.at) :][:1], inf][0]
        return not (
            any(began - 1 <= sent.at <= ended for began, ended in self._storm.faults)
            or any(sent.at - 1 <= at <= following + 1 for at in self._storm.bot_ends)
        )

    def not_run(self):
        """The schedule's times and the cron lines that have no run. Python's own refusal aside."""
        return {
            SCHEDULED.name: sum(times for *_, times in self._gaps()),
            CRON_LINE: sum(
                ticket.is_a_cron_line
                and not (self._by_ticket[number] or self._found_no_package(ticket.terminal))
                for number, ticket in self._tickets.items()
            ),
        }

    def _gaps(self):
        for before, after in pairwise(sorted(self.scheduled, key=lambda run: run.due_at)):
            if times := (after.due_at - before.due_at) // PERIOD - 1:
                yield before.triggered_at, after.triggered_at, times

    def _due_runs_miscounted(self, incidents):
        gaps, told = [*self._gaps()], Counter()
        for incident, claims in incidents:
            yield from alarms.miscounted_times(incident, claims, gaps, SCHEDULED.name)
            told += alarms.told_as_not_run(claims)
        if (lines := self.not_run()[CRON_LINE]) != told[CRON_LINE]:
            yield f"{CRON_LINE}: {lines} did not run, {told[CRON_LINE]} told"
        yield from (f"{name} was told as not run" for name in told.keys() - self.not_run())
        for *_, times in gaps:
            if times * PERIOD > SCHEDULES_GRACE:
                yield f"{SCHEDULED.name} had no run for {times} times in a row"
        if (last := max(run.triggered_at for run in self.scheduled)) < self._storm.calmed_at:
            yield f"{SCHEDULED.name} has not run since {last}"

    # What a trouble excuses

    def _troubles(self, began, ended):
        return [
            incident.trouble
            for incident in self._storm.incidents
            if incident.began <= ended and began <= incident.ended
        ]

    def _was_turned_away(self, terminal):
        """With status 2 and one line that gives the cause, or by Python for want of the package."""
        said = terminal.stderr.read_text()
        troubles = self._troubles(terminal.began, terminal.stderr.stat().st_mtime)
        is_one_line = terminal.process.returncode in (2, -9) and re.fullmatch(
            "runvigil: .*\n", said
        )
        return self._found_no_package(terminal) or (
            is_one_line and any(_gives(trouble.stops_writes, said) for trouble in troubles)
        )

    def _found_no_package(self, terminal):
        last_words = terminal.stderr.read_text().strip().rpartition("\n")[2]
        troubles = self._troubles(terminal.began, terminal.stderr.stat().st_mtime)
        return AWAY in troubles and _gives(AWAY.stops_launches + "|cannot import", last_words)

    def _promised_nothing(self, ticket):
        terminal = ticket.terminal
        return terminal and (terminal.was_killed or self._was_turned_away(terminal))

    def _could_not_launch(self, run):
        troubles = [] if run.parent else self._troubles(run.triggered_at, run.completed_at)
        return any(_gives(trouble.stops_launches, run.failure_reason) for trouble in troubles)

    # The counts

    def _commands_lost(self):
        for entry, ticket in self._storm.entries.items():
            if entry not in self.stalls and not self._promised_nothing(ticket):
                yield f"{entry} was not recorded"
        for number, ticket in self._tickets.items():
            runs = self._by_ticket[number]
            names = [run.run_id for run in runs] if ticket.workload else [f"probe-{number}"]
            if self._promised_nothing(ticket):
                continue
            if not names or any(run.cause == "never started" for run in runs):
                yield f"{number} started nothing"
            elif ticket.chat and not any((ticket.chat, name) in self._named for name in names):
                yield f"{number} got no answer"

    def _started_twice(self):
        """Each retry is a request of its own."""
        starts, retried = Counter(), {run.run_id for run in self.runs if run.next_attempt}
        for number, deeds in self._truth.items():
            for run_id in (run_id for run_id, deed, *_ in deeds if deed == "start"):
                starts[run_id if run_id in retried else number] += 1
        return nothing_ran_twice(starts)

    def _unlinked_steps(self):
        """A step's run names a pipeline with its ticket, and has its place in that one's plan."""
        runs = {run.number: run for run in self.runs}
        plan = self._machine.rows("SELECT run, name, child FROM steps WHERE child IS NOT NULL")
        linked = Counter(plan)
        for run in self.runs:
            is_a_step = run.action in (FIRST_STEP, CLEAN_UP) or run.action.endswith("step")
            places = linked.pop((run.parent, run.action, run.number), 0)
            if is_a_step and not (places == 1 and runs[run.parent].ticket == run.ticket):
                yield f"{run} has {places} places in its pipeline"
        yield from (f"run {child} is not {name} of run {run}" for run, name, child in linked)

    def _wrong_verdicts(self):
        yield from (f"{entry} stalled {n} times" for entry, n in self.stalls.items() if n != 1)
        for number, deeds in self._truth.items():
            if deeds and not self._by_ticket[number]:
                yield f"{number} ran with no record"
        for number, ticket in self._tickets.items():
            deeds = self._truth[number]
            for run in self._by_ticket[number]:
                if not self._is_earned(run, ticket, [d for id_, *d in deeds if id_ == run.run_id]):
                    yield f"{run} after {deeds}"
                is_the_answer = not (run.parent or run.next_attempt)
                if ticket.terminal and is_the_answer and not self._promised_nothing(ticket):
                    status = ticket.terminal.process.returncode
                    is_its_own = run.cause == "exit" and run.exit_code >= 0
                    if status != run.exit_code if is_its_own else status == 0:
                        yield f"{run} left its terminal with status {status}"
        unlaunched = [
            run for run in self.runs if run.cause == "launch" and not self._could_not_launch(run)
        ]
        unexplained = [run for run in unlaunched if run.number not in self._storm.runs_hit]
        for run in unexplained[self._storm.idle_keepers_hit :]:
            yield f"{run} with no keeper killed"
        for text in self.texts:
            for run in self.runs if NO_TRANSCRIPT in text.text else ():
                troubles = self._troubles(run.triggered_at, run.completed_at or inf)
                is_told = f" {run.run_id} {NO_TRANSCRIPT}" in text.text
                if is_told and not set(troubles) & set(NEED_A_SMALL_DISK):
                    yield f"{run} {NO_TRANSCRIPT}, with room on the disk"

    def _is_earned(self, run, ticket, deeds):
        verdict = run.state, run.cause
        if verdict == ("failed", "lost"):
            return run.number in self._storm.runs_hit
        if verdict in (("failed", "launch"), ("failed", "never started")):
            return not deeds
        if ticket.workload.is_a_pipeline and not run.parent:
            return self._follows_from_its_steps(run)
        was_stopped = verdict in (CANCELLED, ("failed", "terminated")) or run.exit_code == -15
        if run.parent in self._storm.runs_hit and was_stopped:
            return True
        if run.run_id.startswith((FIRST_STEP, f"{CLEAN_UP}-")):
            return verdict == COMPLETED
        if run.cause in ("exit", "no proof") and deeds[-1:] != [["exit", str(run.exit_code)]]:
            return False
        return verdict == self._verdict_of(run)

    def _follows_from_its_steps(self, pipeline):
        steps = self._children[pipeline.number]
        states = [run.state for run in steps if not run.run_id.startswith(f"{CLEAN_UP}-")]
        if (pipeline.state, pipeline.cause) == COMPLETED:
            return states == ["completed", "completed"]
        return pipeline.cause == "step" and states in (["failed"], ["completed", "failed"])

    def _unmarked_repeats(self):
        """Whoever asked may hear of each state of a run once."""
        told = Counter()
        for message in self._replies:
            text = message.versions[0]
            for name, state in set(NAME.findall(text)):
                told[message.chat, name, state] += name not in self._steps
                if told[message.chat, name, state] > 1 and REPEAT not in text:
                    yield f"to {message.chat}: {text!r}"

    def _strays(self):
        def left():
            orphans = filter(is_alive, self._storm.orphans)
            return {*self._machine.workers(), *self._machine.keepers(), *orphans}

        with suppress(AssertionError):
            wait_for(lambda: not left(), 10)
        return map(repr, left())

    def _damage(self):
        rows = self._machine.rows
        yield from (fault for (fault,) in rows("PRAGMA integrity_check") if fault != "ok")
        yield from map(str, rows("PRAGMA foreign_key_check"))
        histories = defaultdict(list)
        for number, kind in rows(
            "SELECT run, kind FROM events WHERE kind != 'request' ORDER BY id"
        ):
            histories[number].append(kind)
        for run in self.runs:
            whole = ["triggered", "started", run.state], ["triggered", run.state]
            if run.cause and histories[run.number] not in whole:
                yield f"{run.run_id} has the history {histories[run.number]}"

    def _errors(self):
        yield from self._storm.errors
        yield from self._machine.api.violations
        for began, ended, status in self._storm.bot_exits:
            if status != 2 or not any(each.stops_writes for each in self._troubles(began, ended)):
                yield f"the bot ended by itself, with status {status}"
        yield from self._logged_errors()
        for terminal in self._storm.terminals:
            said = terminal.stderr.read_text().replace(UNSERVED.text, "").strip()
            is_a_result = "exec" in terminal.stderr.name and re.fullmatch(r"❌ \S+ exec-.*", said)
            if said and not (is_a_result or self._was_turned_away(terminal)):
                yield f"{terminal.stderr.name}: {said[-300:]}"

    def _logged_errors(self):
        """The cause of the latest incident may be logged, and never with a traceback."""
        log, incidents = self._machine.log, self._storm.incidents
        causes = [None, *(incident.trouble.stops_writes for incident in incidents)]
        offsets = pairwise([0, *(incident.log_offset for incident in incidents), None])
        for cause, (first, last) in zip(causes, offsets, strict=True):
            # Telegram's library logs, with a traceback, each error page that the storm serves it.
            part = re.sub(r"ERROR .*<html>.*\n(Traceback)?", "", log[first:last])
            errors = re.findall("(?:ERROR|Traceback|runvigil: ).*", part)
            yield from (error for error in errors if not _gives(cause, error))


def _gives(pattern, text):
    return bool(pattern and re.search(pattern, text))
