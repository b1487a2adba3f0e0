"""Holds what the store and the chat say against what the workers wrote and the storm did."""

import json
import re
from collections import Counter, defaultdict
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

from actions.runs.orphans import is_alive
from bot.texts.status import UNSERVED
from tests.crash import turns
from tests.crash.counted import STEADY, failures_counted, times_told
from tests.crash.storm import ALERT_CHAT, Ticket
from tests.crash.troubles import ALERTS, ALL_CLEAR, AWAY, NEED_A_SMALL_DISK
from tests.crash.workloads import CANCELLED, CLEAN_UP, COMPLETED, FIRST_STEP, PERIOD, SCHEDULED
from tests.rig.machine import wait_for

NAME = re.compile(
    r"(?<!, after )\b([a-z]+-\d+)\b(?: (triggered|started|completed|failed|cancelled))?"
)
CRON_LINE = "exec sh"
REPEAT = "possible repeat"
NO_TRANSCRIPT = "could not write its transcript"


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

    @property
    def is_scheduled(self):
        return self.run_id.startswith(f"{SCHEDULED.name}-")

    @property
    def ticket(self):
        if self.is_scheduled:
            return self.run_id
        return self.target_issue or "".join(json.loads(self.choices))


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
        self.told_as_not_run = self._told_as_not_run()
        self._steps = {run.run_id for run in self.runs if run.parent}
        self.stalls = dict(self._machine.rows("SELECT id, stalls FROM work"))
        self._named = {
            (message.chat, name)
            for message in self._machine.api.messages
            for name, _ in NAME.findall(message.versions[0])
            if name not in self._steps and not _is_a_remark(message.versions[0])
        }

    def faults(self):
        """Each count of the report, with a line for each case."""
        return {
            "commands lost": [*self._commands_lost()],
            "workers started twice": [*self._started_twice()],
            "wrong verdicts": [*self._wrong_verdicts()],
            "failures with no alert": [*self._failures_untold()],
            "due runs that neither ran nor were told": [*self._due_and_untold()],
            "due runs wrongly told as not run": [*self._wrongly_told()],
            "wrong alarms": [*self._wrong_alarms()],
            "unmarked repeats": [*self._unmarked_repeats()],
            **turns.faults(self._storm, self.runs, self._truth),
            "stray processes": [*self._strays()],
            "database damage": [*self._damage()],
            "errors of its own": [*self._errors()],
        }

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

    def not_run(self):
        """The schedule's times and the cron lines that have no run. Python's own refusal aside."""
        ran = {int(run.request.split()[-1]) for run in self.scheduled}
        return {
            SCHEDULED.name: [at for at in range(min(ran), max(ran), PERIOD) if at not in ran],
            CRON_LINE: [
                number
                for number, ticket in self._tickets.items()
                if ticket.is_a_cron_line
                and not (self._by_ticket[number] or self._found_no_package(ticket.terminal))
            ],
        }

    def _told_as_not_run(self):
        """Two notices can read alike, so each must be both in the store and in the chat."""
        notices, heard = defaultdict(list), defaultdict(Counter)
        for subject, facts, message in self._machine.rows(
            "SELECT subject, facts, message_id FROM outbox"
            " WHERE subject IN ('schedules', 'alarm') ORDER BY subject, id"
        ):
            listed = json.loads(facts)["unrecorded"] if subject == "alarm" else json.loads(facts)
            for name, due in listed.items():
                notices[name].append((due["times"], message is not None))
        for text in self._alert_chat():
            for name, times in re.findall(r"(?m)^(.+): (\d+) time", text):
                heard[name][int(times)] += 1
        return Counter({name: times_told(notices[name], said) for name, said in heard.items()})

    def _due_and_untold(self):
        for name, dues in self.not_run().items():
            told = self.told_as_not_run[name]
            yield from [f"{name}: {len(dues)} did not run, {told} told"] * (len(dues) - told)
        if (last := max(run.triggered_at for run in self.scheduled)) < self._storm.calmed_at:
            yield f"{SCHEDULED.name} has not run since {last}"

    def _wrongly_told(self):
        for name, dues in self.not_run().items():
            told = self.told_as_not_run[name]
            yield from [f"{name}: {len(dues)} did not run, {told} told"] * (told - len(dues))

    def _wrong_alarms(self):
        """An incident has one alert and then one all-clear. One that is soon over may have none."""
        starts = [incident.first_message for incident in self._storm.incidents]
        troubles = [None, *(incident.trouble for incident in self._storm.incidents)]
        for trouble, (first, last) in zip(troubles, pairwise([0, *starts, None]), strict=True):
            told, cause = [], trouble and trouble.stops_writes
            for text in self._alert_chat(first, last):
                kind = (
                    "all-clear" if ALL_CLEAR in text else _gives("|".join(ALERTS), text) and "alert"
                )
                if kind and not _gives(cause, text):
                    yield f"a cause that {trouble and trouble.name} is not: {text!r}"
                if kind and not (REPEAT in text and told[-1:] == [kind]):
                    told.append(kind)
            if told != ["alert", "all-clear"] and (told or (trouble and trouble.until_the_alarm)):
                yield f"{trouble and trouble.name}, from message {first}: {told}"

    def _alert_chat(self, first=0, last=None):
        messages = self._machine.api.messages[first:last]
        return [message.text for message in messages if message.chat == ALERT_CHAT]

    def _started_twice(self):
        for number, deeds in self._truth.items():
            starts = [run_id for run_id, deed, *_ in deeds if deed == "start"]
            retried = {run.run_id for run in self._by_ticket[number] if run.next_attempt}
            if len(set(starts)) < len(starts) or len(set(starts) - retried) > 1:
                yield f"{number} ran as {starts}"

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
        for run in self.runs:
            if (run.state != "failed" or run.next_attempt) and (
                ALERT_CHAT,
                run.run_id,
            ) in self._named:
                yield f"{run} has an alert"
            if self._machine.api.matching(f" {run.run_id} {NO_TRANSCRIPT}"):
                troubles = self._troubles(run.triggered_at, run.completed_at or float("inf"))
                if not set(troubles) & set(NEED_A_SMALL_DISK):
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
        return verdict == ticket.workload.verdict

    def _follows_from_its_steps(self, pipeline):
        steps = [run for run in self.runs if run.parent == pipeline.number]
        states = [run.state for run in steps if not run.run_id.startswith(f"{CLEAN_UP}-")]
        if (pipeline.state, pipeline.cause) == COMPLETED:
            return states == ["completed", "completed"]
        return pipeline.cause == "step" and states in (["failed"], ["completed", "failed"])

    def _failures_untold(self):
        """A step's failure is told by its pipeline's alert, and a schedule's may be by a count."""
        ids = {run.number: run.run_id for run in self.runs}
        last = [run for run in self.runs if run.state == "failed" and not run.next_attempt]
        failed = {ids[run.parent or run.number] for run in last}
        ends = self._machine.rows(
            "SELECT run_id, kind FROM events JOIN runs ON run = number"
            " WHERE origin = 'schedule' AND kind IN ('completed', 'failed') ORDER BY id"
        )
        failed -= {*failures_counted(ends, self._alert_chat())}
        return [name for name in (*failed, *self.stalls) if (ALERT_CHAT, name) not in self._named]

    def _unmarked_repeats(self):
        """A chat may hear of each state of a run once, and the alert chat of each run once."""
        told = Counter()
        for message in self._machine.api.messages:
            text = message.versions[0]
            # A streak whose alert was a digest goes on in a new message, about its latest run.
            for name, state in set(NAME.findall(text.rpartition(" · latest ")[2])):
                news = message.chat, name, _is_a_remark(text) or message.chat == ALERT_CHAT or state
                told[news] += name not in self._steps
                if told[news] > 1 and REPEAT not in text:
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


def _is_a_remark(text):
    """It names a run, and is no alert of a failure."""
    remarks = NO_TRANSCRIPT, "recovered after", STEADY
    return next((words for words in remarks if words in text), None)
