"""Holds what the store and the chat say against what the workers wrote and the storm did."""

import json
import re
from collections import Counter, defaultdict
from contextlib import suppress
from typing import NamedTuple

from actions.runs.orphans import is_alive
from bot.texts.status import UNSERVED
from tests.crash.storm import ALERT_CHAT
from tests.crash.workloads import CANCELLED, COMPLETED, FIRST_STEP
from tests.rig.machine import wait_for

NAME = re.compile(r"\b([a-z]+-\d+)\b(?: (triggered|started|completed|failed|cancelled))?")


class Record(NamedTuple):
    number: int
    run_id: str
    choices: str
    state: str
    cause: str | None
    exit_code: int | None
    parent: int | None


class Tally:
    def __init__(self, storm):
        self._storm = storm
        self._machine = storm.machine
        self._truth = storm.truth()
        columns = ", ".join(Record._fields)
        self.runs = [Record(*row) for row in self._machine.rows(f"SELECT {columns} FROM runs")]
        self._by_ticket = defaultdict(list)
        for run in self.runs:
            self._by_ticket["".join(json.loads(run.choices))].append(run)
        self._steps = {run.run_id for run in self.runs if run.parent}
        self.stalls = dict(self._machine.rows("SELECT id, stalls FROM work"))
        self._named = {
            (message.chat, name)
            for message in self._machine.api.messages
            for name, _ in NAME.findall(message.versions[0])
            if name not in self._steps
        }

    def faults(self):
        """Each count of the report, with a line for each case."""
        return {
            "commands lost": [*self._commands_lost()],
            "workers started twice": [*self._started_twice()],
            "wrong verdicts": [*self._wrong_verdicts()],
            "failures with no alert": [*self._failures_untold()],
            "unmarked repeats": [*self._unmarked_repeats()],
            "stray processes": [*self._strays()],
            "database damage": [*self._damage()],
            "errors of its own": [*self._errors()],
        }

    def _commands_lost(self):
        for entry, ticket in self._storm.entries.items():
            if entry not in self.stalls and not ticket.terminal_was_killed:
                yield f"{entry} was not recorded"
        for number, ticket in self._storm.tickets.items():
            runs = self._by_ticket[number]
            names = [run.run_id for run in runs] if ticket.workload else [f"probe-{number}"]
            if ticket.terminal_was_killed:
                continue  # It promised nothing.
            if not names or any(run.cause == "never started" for run in runs):
                yield f"{number} started nothing"
            elif ticket.chat and not any((ticket.chat, name) in self._named for name in names):
                yield f"{number} got no answer"

    def _started_twice(self):
        for number, deeds in self._truth.items():
            if len(starts := [run_id for run_id, deed, *_ in deeds if deed == "start"]) > 1:
                yield f"{number} ran as {starts}"

    def _wrong_verdicts(self):
        yield from (f"{entry} stalled {n} times" for entry, n in self.stalls.items() if n != 1)
        for number, ticket in self._storm.tickets.items():
            deeds = self._truth[number]
            if deeds and not self._by_ticket[number]:
                yield f"{number} ran with no record"
            for run in self._by_ticket[number]:
                if not self._is_earned(run, ticket, [d for id_, *d in deeds if id_ == run.run_id]):
                    yield f"{run} after {deeds}"
        unlaunched = [run for run in self.runs if run.cause == "launch"]
        unexplained = [run for run in unlaunched if run.number not in self._storm.runs_hit]
        for run in unexplained[self._storm.idle_keepers_hit :]:
            yield f"{run} with no keeper killed"
        for run in self.runs:
            if run.state != "failed" and (ALERT_CHAT, run.run_id) in self._named:
                yield f"{run} has an alert"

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
        if run.run_id.startswith(FIRST_STEP):
            return verdict == COMPLETED
        if run.cause in ("exit", "no proof") and deeds[-1:] != [["exit", str(run.exit_code)]]:
            return False
        return verdict == ticket.workload.verdict

    def _follows_from_its_steps(self, pipeline):
        states = [run.state for run in self.runs if run.parent == pipeline.number]
        if (pipeline.state, pipeline.cause) == COMPLETED:
            return states == ["completed", "completed"]
        return pipeline.cause == "step" and states in (["failed"], ["completed", "failed"])

    def _failures_untold(self):
        """A step's failure is told by its pipeline's alert."""
        ids = {run.number: run.run_id for run in self.runs}
        failed = {ids[run.parent or run.number] for run in self.runs if run.state == "failed"}
        return [name for name in (*failed, *self.stalls) if (ALERT_CHAT, name) not in self._named]

    def _unmarked_repeats(self):
        """A chat may hear of each state of a run once, and the alert chat of each run once."""
        told = Counter()
        for message in self._machine.api.messages:
            text = message.versions[0]
            for name, state in set(NAME.findall(text)):
                news = message.chat, name, message.chat == ALERT_CHAT or state
                told[news] += name not in self._steps
                if told[news] > 1 and "possible repeat" not in text:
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
        # Telegram's library logs, with a traceback, each error page that the storm serves it.
        log = re.sub(r"ERROR .*<html>.*\n(Traceback)?", "", self._machine.log)
        yield from re.findall("(?:ERROR|Traceback).*", log)
        complaints = (self._machine.home / "terminal.log").read_text().splitlines()
        yield from (line for line in complaints if line != UNSERVED.text)
