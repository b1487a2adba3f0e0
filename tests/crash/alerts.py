"""Puts what the workers did and what the alert chat got through the simulation's checks.

Real processes leave it open when a result is known. So a job's time is the order of its results,
and a text is judged as of the run that it names as its latest. That makes every count exact.
"""

from collections import defaultdict
from itertools import pairwise
from math import inf
from typing import NamedTuple

from tests.crash.reading import TRANSCRIPT_IS_OVER
from tests.simulation import checks
from tests.simulation.checks import ALL_CLEAR, SET_ASIDE, Channel, Incident, Truth, View, Word

WINDOW, FLAPS_FROM, STEADY_AFTER = 10, 4, 5
"""As docs/reference/jobs.md has them."""


class Result(NamedTuple):
    """Of a run that has ended."""

    subject: str
    run_id: str
    has_failed: bool | None
    """None if it says nothing of its job: it was a step, was retried, or was cancelled."""
    is_not_cleaned_up: bool = False
    may_lose_output: bool = False
    """The disk was full while it ran."""
    may_lapse: bool = False
    """Its machine's clock was later set a day ahead."""


class Alerts:
    def __init__(self, results):
        """`results` are in the order in which they were recorded."""
        self._truths = defaultdict(Truth)
        self._results = {each.run_id: (at, each) for at, each in enumerate(results)}
        self._health = {}
        """By run: what its job was just after it."""
        self._words, self._strays = [], []
        by_subject = defaultdict(list)
        for at, result in self._results.values():
            if result.has_failed is not None:
                by_subject[result.subject].append((at, result))
        for subject, own in by_subject.items():
            self._follow(self._truths[subject], own)

    def add(self, subject, incident):
        """For a subject that has no results. Its time is that of the texts' arrival."""
        truth = self._truths[subject]
        truth.incidents.append(incident)
        truth.causes.append(incident.began)
        truth.wrong |= incident.kinds if incident.ended == inf else set()

    def hear(self, claim):
        subject, says, at, text = claim.about, claim.says, claim.text.at, claim.text
        if claim.about in self._results:
            at, result = self._results[claim.about]
            subject, (says, at) = result.subject, self._as_of(result, at, claim)
        self._words.append(
            Word(
                subject or "no subject",
                says,
                at,
                claim.failures,
                rang=not (text.is_an_edit or text.is_silent),
                is_a_repeat=text.is_a_repeat and not text.is_an_edit,
                can_be_edited=not claim.is_in_a_digest,
                is_acknowledged=text.is_acknowledged,
            )
        )

    def faults(self, problems, history, doubts):
        """`problems` are those of `status --json`, and `history` counts failed runs by job."""
        truths, shown = dict(self._truths), defaultdict(set)
        chat = [Channel("the alert chat", self._words, doubts=doubts)]
        for problem in problems:
            shown[problem["subject"]].add(problem["kind"])
        unedited = {word.subject for word in self._words if not word.can_be_edited}
        lapsed = {r.subject for _, r in self._results.values() if r.may_lapse} & unedited - {*shown}
        left = {subject: truth for subject, truth in truths.items() if subject not in lapsed}
        return {
            "wrong problems in status": [*checks.green_is_true(left, [View("status", shown)])],
            "untrue or missing alerts": [
                *self._strays,
                *checks.the_last_word_is_true(truths, chat),
            ],
            "failures miscounted": [*checks.every_failure_is_counted(truths, chat, history)],
            "second rings": [*checks.nothing_rang_twice(truths, chat)],
        }

    def _follow(self, truth, results):
        outcomes, is_flapping, incident = [], False, None
        for at, result in results:
            outcomes = [*outcomes, result.has_failed][-WINDOW:]
            changes = sum(one != other for one, other in pairwise(outcomes))
            is_steady = outcomes[-STEADY_AFTER:] == [result.has_failed] * STEADY_AFTER
            is_flapping = not is_steady and (is_flapping or changes >= FLAPS_FROM)
            kind = "flapping" if is_flapping else "failing" if result.has_failed else None
            if kind and not incident:
                truth.incidents.append(incident := Incident(set(), at))
                truth.causes.append(at)
            if kind:
                incident.kinds.add(kind)
                incident.failures += [at] * result.has_failed
            elif incident:
                incident.ended, incident = at, None
            self._health[result.run_id] = kind or ALL_CLEAR
            truth.wrong = {kind} if kind else set()
            truth.wrong |= {"clean-up"} if result.is_not_cleaned_up else set()

    def _as_of(self, result, at, claim):
        """What a claim about a run says of its job, and when: just after that run's result.

        A lost transcript and a lapse depend on the timing. Where either is possible, the truth has
        it if it is told: the first just before the result, and the second after it.
        """
        truth = self._truths[result.subject]
        if claim.says in ("fault", TRANSCRIPT_IS_OVER):
            lost = Incident({"fault"}, at - 0.4, at - 0.2)
            if result.may_lose_output and lost not in truth.incidents:
                self.add(result.subject, lost)
            return ("fault", at - 0.3) if claim.says == "fault" else (ALL_CLEAR, at - 0.1)
        if claim.says == SET_ASIDE:
            if result.may_lapse and result.has_failed:
                [incident], truth.wrong = truth.incidents, set()
                incident.ended, incident.is_set_aside = at + 0.2, True
            return SET_ASIDE, at + 0.3
        if claim.says != self._health.get(result.run_id):
            self._strays.append(f"{result} is no evidence for {claim.text.text!r}")
        return claim.says, at + 0.1
