"""Holds what the chat and the stores say against what the workers wrote and the storm did."""

import json
import re
import time
from collections import Counter, defaultdict
from itertools import pairwise
from math import inf
from typing import NamedTuple

from actions.base.durations import DAY
from tests.crash import alarms, reading
from tests.crash.alerts import Alerts, Result
from tests.crash.reading import ALARM, ALARM_IS_OVER, DELIVERY_IS_BACK, OF_RUNVIGIL, REPEAT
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
        self._storm, self._truth = storm, storm.truth()
        self._replies = [message for message in storm.api.messages if message.chat != ALERT_CHAT]
        texts = reading.texts_in(storm.api, ALERT_CHAT, is_acknowledged=lambda message: False)
        self.claims, self._unreadable = reading.read_all(texts)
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
        """By run: each state that a reply has ever given it, and that reply."""
        for message in self._replies:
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
            "unreadable alerts": self._unreadable,
            **self._of_the_alerts(),
            "wrong alarms": [*self._wrong_alarms()],
            "unmarked repeats of a reply": [*self._unmarked_repeats()],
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
                    if state not in ("", "triggered", "started", run.state):
                        yield f"{run} was told as {message.versions}"
        for name in self._mentions.keys() - known:
            yield f"{name} was told, and there is no such run"

    def _of_the_alerts(self):
        storm, alerts, heard, history = self._storm, Alerts([*self._results()]), self._heard(), {}
        for host in storm.hosts:
            for incident in silences.incidents(storm, host, self.claims, heard[host]):
                alerts.add(host.name, incident)
            history |= host.machine.rows("SELECT ? || ':' || name, failed FROM jobs", host.name)
        for claim in self.claims:
            if claim.says not in OF_RUNVIGIL:
                alerts.hear(claim)
        doubts = sum((blow.host, blow.fault.part) == (storm.hub, "service") for blow in storm.blows)
        faults = alerts.faults(storm.problems, history, doubts)
        faults["untrue or missing alerts"] += silences.untold(storm, self.claims)
        return faults

    def _results(self):
        """Of each worker that began. Its ticket makes it a job of its own."""
        for ticket, [(run_id, *_), *_] in self._truth.items():
            request = self._storm.requests[ticket]
            job = f"{request.host.name}:{request.workload.name} {' '.join(ticket)}"
            has_failed = request.workload.verdict[0] == "failed"
            yield Result(job, run_id, has_failed, may_lapse=_may_lapse(request))

    def _wrong_alarms(self):
        """Only the hub's server may raise one, after a fault, and its all-clear must follow."""
        own = (c for c in self.claims if c.says in OF_RUNVIGIL and c.says != DELIVERY_IS_BACK)
        told, hubs = (
            alarms.without_repeats(own),
            [b for b in self._storm.blows if b.fault.is_the_hubs],
        )
        for claim, following in pairwise([*told, None]):
            text = claim.text
            has_a_cause = any(blow.began < text.at < blow.ended + 60 for blow in hubs)
            is_cleared = claim.says != ALARM or (following and following.says == ALARM_IS_OVER)
            if not ("The fleet's server" in text.text and has_a_cause and is_cleared):
                yield f"at {text.at:.1f}: {text.text!r}"

    def _unmarked_repeats(self):
        """Whoever asked may hear once of each state of a run, and of each fate."""
        told = Counter()
        for message in self._replies:
            text = message.versions[0]
            news = {*RUN.findall(text)}
            if ticket := _ticket_in(text):
                news.add((ticket, _fate_in(text)))
            told.update((message.chat, each) for each in news)
            if REPEAT not in text and any(told[message.chat, each] > 1 for each in news):
                yield f"to {message.chat}: {text!r}"

    def _heard(self):
        """The hub has heard a machine between a worker's start and the first word of its end."""
        spans = defaultdict(list)
        for ticket, started_at in self.started_at.items():
            name = self._truth[ticket][0][0]
            ends = (f"{name} completed", f"{name} failed")
            told = [m.at for _, m in self._mentions[name] if any(e in m.versions[0] for e in ends)]
            told += [claim.text.at for claim in self.claims if claim.about == name]
            if told:
                spans[self._storm.requests[ticket].host].append((started_at, min(told)))
        return spans

    def _errors(self):
        yield from self._storm.api.violations
        for host in (self._storm.hub, *self._storm.hosts):
            yield from (f"{host.name} ended by itself, with {status}" for status in host.exits)
            for error in re.findall("(?:ERROR|Traceback|runvigil: ).*", host.machine.log):
                if "ServerError" not in error:
                    yield f"{host.name}: {error}"
            if (damage := host.machine.rows("PRAGMA integrity_check")) != [("ok",)]:
                yield f"{host.name}: {damage}"
        for words in ("has a clone", "cannot read", "could not be sent"):
            yield from (message.text for message in self._storm.api.matching(words))


def _may_lapse(request):
    """A failure by hand counts for a day, by a clock that the storm may set forward by as much."""
    spans = pairwise([*request.host.skews, (inf, 0)])
    since = [ahead for (_, ahead), (until, _) in spans if until > request.sent_at]
    return max(since) - min(0, *since) >= DAY


def _ticket_in(text):
    return (found := TICKET.search(text)) and found[1].replace(" ", "")


def _fate_in(text):
    return next((words for words in (NOT_STARTED, TOO_OLD, UNKNOWN) if words in text), None)
