"""Holds what the chat and the stores say against what the workers wrote and the storm did."""

import json
import re
import time
from collections import Counter, defaultdict
from itertools import pairwise
from typing import NamedTuple

from tests.crash.tally import REPEAT
from tests.fleet_crash import silences
from tests.fleet_crash.storm import ALERT_CHAT

LIFETIME = 300
LAUNCH = 2
"""Seconds from a machine's last look at the time to the worker's first line."""

RUN = re.compile(r"\b(web\d:[a-z]+-\d+)\b(?: (triggered|started|completed|failed|cancelled))?")
TICKET = re.compile(r"run \S+ (\d \d \d \d \d)")
NOT_STARTED, TOO_OLD, UNKNOWN = "was not started", "nothing was started", "may have started"


class Record(NamedTuple):
    name: str
    state: str
    cause: str | None
    exit_code: int | None
    recorded_at: float


class Tally:
    def __init__(self, storm):
        self._storm, self._messages, self._truth = storm, storm.api.messages, storm.truth()
        suspended = time.clock_gettime(time.CLOCK_BOOTTIME) - time.monotonic()
        self.started_at = {
            ticket: float(deed[2]) - suspended
            for ticket, deeds in self._truth.items()
            for deed in deeds
            if deed[1] == "at"
        }
        self.runs = defaultdict(list)
        """By ticket."""
        for host in storm.hosts:
            sql = "SELECT choices, run_id, state, cause, exit_code, triggered_tick FROM runs"
            for choices, run_id, *verdict, tick in host.machine.rows(sql):
                record = Record(f"{host.name}:{run_id}", *verdict, tick - host.ticks_ahead)
                self.runs["".join(json.loads(choices))].append(record)
        self.fates = defaultdict(list)
        """By ticket: that it was not started or may have been, and the message that says so."""
        self._mentions = defaultdict(list)
        """By run: each state that a message has ever given it, and that message."""
        for message in self._messages:
            for text in message.versions:
                for name, state in RUN.findall(text):
                    self._mentions[name].append((state, message))
                if (ticket := _ticket_in(text)) and (fate := _fate_in(text)):
                    self.fates[ticket].append((fate, message))

    def faults(self):
        """Each count of the report, with a line for each case."""
        return {
            "requests lost": [*self._lost()],
            "requests run twice": [*self._run_twice()],
            "requests run late": [*self._run_late()],
            "wrong verdicts": [*self._wrong_verdicts()],
            "failures with no alert": [*self._failures_untold(), *silences.untold(self._storm)],
            "unmarked repeats": [*self._unmarked_repeats()],
            "false silences": [*silences.false_ones(self._storm, self._heard())],
            "errors of its own": [*self._errors()],
        }

    def _lost(self):
        for ticket, request in self._storm.requests.items():
            if ticket not in self._truth and not self._told(ticket, request.chat):
                yield f"{ticket} was neither run nor told"
            for run in self.runs[ticket]:
                ends = (sent for state, sent in self._mentions[run.name] if state == run.state)
                if not any(sent.chat == request.chat for sent in ends):
                    yield f"whoever asked for {ticket} was not told how {run.name} ended"

    def _told(self, ticket, chat):
        return any(message.chat == chat for _, message in self.fates[ticket])

    def _run_twice(self):
        for ticket in self._storm.requests:
            starts = [name for name, deed, *_ in self._truth.get(ticket, ()) if deed == "start"]
            if len(starts) > 1 or len(self.runs[ticket]) > 1:
                yield f"{ticket} ran as {starts}"

    def _run_late(self):
        for ticket, started_at in self.started_at.items():
            if (late := self.lateness(ticket)) > LAUNCH and not self.was_held_up(ticket):
                yield f"{ticket} started {late:.1f} s after its five minutes"
            for fate, message in self.fates[ticket]:
                is_final = fate != UNKNOWN or (
                    fate in message.versions[0]
                    and started_at > message.at + LAUNCH
                    and not self.was_held_up(ticket)
                )
                if is_final:
                    yield f"{ticket} ran at {started_at:.1f}, despite {message.versions}"

    def lateness(self, ticket):
        return self.started_at[ticket] - self._deadline(ticket)

    def _deadline(self, ticket):
        """A hub whose clock is behind takes a message for that much younger, and cannot know."""
        request, skews = self._storm.requests[ticket], self._storm.hub.skews
        sql = "SELECT asked_tick FROM forwarded WHERE wish LIKE ?"
        rows = self._storm.hub.machine.rows(sql, f'%{"%".join(ticket)}"]%')
        sent = request.sent_at - request.age
        was_behind = any(
            ahead < 0 and since < self.started_at[ticket] and until > request.sent_at
            for (since, ahead), (until, _) in pairwise(skews)
        )
        return (max([sent, *(tick for (tick,) in rows)]) if was_behind else sent) + LIFETIME

    def was_held_up(self, ticket):
        """Its machine recorded the run in time, and was killed or frozen before it could launch."""
        [run, *_], host = self.runs[ticket], self._storm.requests[ticket].host
        return run.recorded_at <= self._deadline(ticket) + LAUNCH and any(
            (blow.host, blow.fault.part) == (host, "service")
            and abs(blow.began - run.recorded_at) < LAUNCH
            for blow in self._storm.blows
        )

    def _wrong_verdicts(self):
        known = set()
        for ticket, request in self._storm.requests.items():
            for run in self.runs[ticket]:
                known.add(run.name)
                deeds = [deed for name, *deed in self._truth.get(ticket, ()) if name == run.name]
                has_its_status = run.cause != "exit" or deeds[-1:] == [["exit", f"{run.exit_code}"]]
                if not (deeds and has_its_status and run[1:3] == request.workload.verdict):
                    yield f"{run}, whose worker wrote {deeds}"
                for state, message in self._mentions[run.name]:
                    is_an_alert = message.chat == ALERT_CHAT and run.state != "failed"
                    if is_an_alert or state not in ("", "triggered", "started", run.state):
                        yield f"{run} was told as {message.versions}"
        for name in self._mentions.keys() - known:
            yield f"{name} was told, and there is no such run"

    def _failures_untold(self):
        for ticket, [(name, *_), *_] in self._truth.items():
            has_failed = self._storm.requests[ticket].workload.verdict[0] == "failed"
            if has_failed and not any(sent.chat == ALERT_CHAT for _, sent in self._mentions[name]):
                yield name

    def _unmarked_repeats(self):
        """A chat may hear once of each state of a run, of each fate, and of each silence."""
        told = Counter()
        for message in self._messages:
            text = message.versions[0]
            news = {
                (name, message.chat == ALERT_CHAT or state) for name, state in RUN.findall(text)
            }
            if ticket := _ticket_in(text):
                news.add((ticket, _fate_in(text)))
            told.update((message.chat, each) for each in news)
            if REPEAT not in text and any(told[message.chat, each] > 1 for each in news):
                yield f"to {message.chat}: {text!r}"
        for host in self._storm.hosts:
            for (_, before), (message, now) in pairwise(silences.told(self._storm, host.name)):
                if before == now and REPEAT not in message.text and host.name in message.text:
                    yield f"of {host.name} at {message.at:.1f}: {message.text!r}"

    def _heard(self):
        """The hub has heard a machine between a worker's start and the first word of its end."""
        spans = defaultdict(list)
        for ticket, started_at in self.started_at.items():
            name = self._truth[ticket][0][0]
            ends = (f"{name} completed", f"{name} failed")
            told = [m.at for _, m in self._mentions[name] if any(e in m.versions[0] for e in ends)]
            if told:
                spans[self._storm.requests[ticket].host].append((started_at, min(told)))
        return spans

    def _errors(self):
        yield from self._storm.api.violations
        for host in (self._storm.hub, *self._storm.hosts):
            yield from (f"{host.name} ended by itself, with {status}" for status in host.exits)
            for error in re.findall("(?:ERROR|Traceback|runvigil: ).*", host.machine.log):
                if "ServerTrouble" not in error:
                    yield f"{host.name}: {error}"
            if (damage := host.machine.rows("PRAGMA integrity_check")) != [("ok",)]:
                yield f"{host.name}: {damage}"
        for words in ("has a clone", "cannot read", "could not be sent"):
            yield from (message.text for message in self._storm.api.matching(words))


def _ticket_in(text):
    return (found := TICKET.search(text)) and found[1].replace(" ", "")


def _fate_in(text):
    return next((words for words in (NOT_STARTED, TOO_OLD, UNKNOWN) if words in text), None)
