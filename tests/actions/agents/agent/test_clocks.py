"""An agent's waits, through a sleep and through a clock that is set either way."""

import time
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from actions.agents.agent import session
from actions.agents.agent.action import AgentAction, AgentLaunch
from actions.agents.agent.adapter import StreamState
from actions.base import clock
from actions.base.durations import DAY, HOUR, MINUTE
from actions.driver import asking
from actions.driver.outcome import Failure
from actions.runs.folder import RunFolder
from store.cause import Cause
from store.report import Question, Report

MIDNIGHT = 20_000 * DAY


class Clocks:
    """Each pause takes a minute. The first is followed by the jumps that the test has asked for."""

    def __init__(self, monkeypatch):
        self.awake = self.slept = self.set_by = 0
        self.jumps = {}
        monkeypatch.setattr(clock, "now", lambda: clock.Moment(self.at(), self.awake, "boot"))
        ours = SimpleNamespace(
            time=self.at,
            sleep=self.pause,
            monotonic=lambda: self.awake,
            monotonic_ns=time.monotonic_ns,
            clock_gettime=lambda _: self.awake + self.slept,
        )
        for module in (session, session.resets, asking):
            monkeypatch.setattr(module, "time", ours, raising=False)

    def at(self):
        return MIDNIGHT + self.awake + self.slept + self.set_by

    def pause(self, _seconds):
        self.awake += MINUTE
        vars(self).update(self.jumps)


class Context:
    earlier_folder = None

    def __init__(self, path):
        self.folder, self.spec = RunFolder(path), SimpleNamespace(run_id="job-1")
        self.progress, self.reports = Report(), []

    def report(self, news):
        self.reports.append(news)

    def amend(self, **facts):
        pass

    def on_hold(self):
        return nullcontext()

    def write_progress(self):
        pass


@pytest.fixture
def clocks(monkeypatch):
    return Clocks(monkeypatch)


@pytest.fixture
def context(tmp_path):
    (tmp_path / "1").mkdir()
    return Context(tmp_path / "1")


@pytest.fixture
def meet_a_limit(context):
    action = AgentAction(agent="codex", on_limit="wait")
    agent = session.AgentSession(context, AgentLaunch(name="job", action=action), print)
    failure = Failure(Cause.USAGE_LIMIT, "usage limit")
    return lambda words: agent._wait_out_the_limit(failure, StreamState(error=words))


@pytest.mark.parametrize(
    ("words", "jumps", "minutes"),
    [
        ("Out of usage", {"slept": DAY}, 30),
        ("Out of usage", {"set_by": DAY}, 30),
        ("Out of usage", {"set_by": -DAY}, 30),
        ("Try again in 2 hours", {"set_by": DAY}, 121),
        ("Try again in 2 hours", {"set_by": -DAY}, 121),
        ("Try again in 2 hours", {"slept": HOUR}, 61),
        ("resets 5am (UTC)", {"slept": 4 * HOUR}, 61),
        ("resets 5am (UTC)", {"slept": DAY}, 1),
        ("resets 5am (UTC)", {"set_by": -HOUR}, 361),
        ("resets 11:59pm (UTC)", {"set_by": -DAY}, 1),
    ],
)
def test_a_reset_comes_on_time_and_a_pause_counts_waking_time(
    clocks, meet_a_limit, words, jumps, minutes
):
    clocks.jumps = jumps
    meet_a_limit(words)
    assert clocks.awake == minutes * MINUTE


@pytest.mark.parametrize("jumps", [{"slept": DAY}, {"set_by": -DAY}])
def test_it_tries_for_twelve_waking_hours(clocks, meet_a_limit, jumps):
    clocks.jumps = jumps
    for _ in range(24):
        meet_a_limit("Out of usage")
    with pytest.raises(Failure) as gave_up:
        meet_a_limit("Out of usage")
    assert gave_up.value.reason == "usage limit, still after 12 h"


def test_the_time_of_the_next_try_is_told_anew_after_a_sleep(clocks, context, meet_a_limit):
    clocks.jumps = {"slept": DAY}
    meet_a_limit("Out of usage")
    before, after = (report.limit for report in context.reports)
    assert (after.retry_at - before.retry_at, after.since) == (DAY, before.since)


@pytest.mark.parametrize("jump", [DAY, -DAY])
async def test_a_question_stays_open_for_its_waking_time_and_says_until_when(
    clocks, context, monkeypatch, jump
):
    async def pause(seconds):
        clocks.pause(seconds)

    monkeypatch.setattr(asking, "asyncio", SimpleNamespace(sleep=pause))
    clocks.jumps, silence = {"set_by": jump}, Failure(Cause.UNANSWERED, "no answer")
    with pytest.raises(Failure):
        await asking.ask(context, Question("step", ["yes", "no"]), HOUR, silence)
    assert HOUR <= clocks.awake <= HOUR + 2 * MINUTE
    asked = [report.question for report in context.reports]
    assert [each.until - MIDNIGHT for each in asked] == [HOUR, HOUR + jump]
    assert asked[0].id == asked[1].id
