import subprocess

import pytest

from actions.base.refusal import Refusal
from actions.bridge import events
from actions.ledger.requests import Checkpoint
from bot.ledger.views import ledger_context
from tests.rig.running import pending_kinds


def in_an_hour():
    return Checkpoint(3600)


def test_an_outsiders_cycle_is_told_like_our_own_once_the_bot_is_back(machine):
    machine.configure("[defaults]\nshare_output = 'tail'")
    (machine.home / "b.log").write_text("".join(f"line {n}\n" for n in range(9)))
    for call in (
        "reset search full",
        "phase working",
        "agent-start a glm-5",
        "agent-start b",
        "agent-start silent --checkpoint 1s",
        "complete a indexed",
        "fail b crashed b.log",
        "batch",
    ):
        assert machine.run("bridge", *call.split()).returncode == 0
    machine.api.flood_control = False
    machine.serve()
    failure = machine.api.wait_message("search: b failed: crashed", "still running: silent")
    assert failure.code() == ["crashed", *(f"line {n}" for n in range(4, 9))]
    machine.api.wait_message("search: working")
    machine.api.wait_message("1/3 done (33%)", "a indexed · glm-5")
    machine.api.wait_message("work-3", "stalled")
    machine.drain()
    assert len(machine.api.messages) == 4
    status = machine.json("bridge status")
    assert (status["cycle"], status["mode"], status["phase"]) == ("search", "full", "WORKING")
    assert [agent["state"] for agent in status["agents"]] == ["done", "failed", "stalled"]


def test_a_cycle_that_ends_with_a_failed_and_a_running_agent_says_so(machine):
    calls = "reset search", "agent-start a", "agent-start b", "fail a crashed", "phase complete"
    for call in calls:
        assert machine.run("bridge", *call.split()).returncode == 0
    machine.serve()
    end = machine.api.wait_message("⚠️ search: ended, but not whole", "1 failed: a")
    assert "1 still running: b" in end.text
    assert "🏁" not in end.text


def test_calls_at_the_same_moment_lose_nothing(machine):
    calls = [machine.spawn("bridge", "agent-start", n, stdout=subprocess.DEVNULL) for n in range(8)]
    assert [call.wait() for call in calls] == [0] * 8
    agents = machine.json("bridge status")["agents"]
    assert len({agent["entry"] for agent in agents}) == 8


async def test_only_the_third_error_escalates(app):
    for told in ([], [], ["bridge_escalated"], ["bridge_escalated"]):
        await events.note_error(ledger_context(app), "it cannot spawn")
        assert await pending_kinds(app) == told


async def test_a_repeated_report_is_told_once_and_a_wrong_one_is_refused(app):
    assert await events.start(ledger_context(app), "a", None, in_an_hour()) == "work-1"
    assert await events.start(ledger_context(app), "a", None, in_an_hour()) == "work-1"
    for _ in range(2):
        await events.fail(ledger_context(app), "a", "crashed", "private output")
    with pytest.raises(Refusal, match="already failed"):
        await events.complete(ledger_context(app), "a", None)
    with pytest.raises(Refusal, match="Unknown agent: 'b'"):
        await events.complete(ledger_context(app), "b", None)
    with pytest.raises(Refusal, match="Unknown phase: 'RESTING'"):
        await events.enter(ledger_context(app), "RESTING")
    [(facts,)] = await app.store.read.rows("SELECT facts FROM outbox")
    assert (facts["reason"], facts["tail"]) == ("crashed", [])


async def test_a_reset_cancels_the_entries_that_are_still_open(machine, app):
    await events.start(ledger_context(app), "a", None, in_an_hour())
    await events.reset(ledger_context(app), "next", None)
    assert (await events.current(app.store.read)).board.workers == {}
    assert machine.json("work status")["sessions"][0]["state"] == "cancelled"


def test_a_gap_is_told_once_with_its_cause_and_its_loop(machine):
    machine.configure("[defaults]\nshare_output = 'tail'")
    attempt = ("agent-start a", "complete a", *["gap a unsorted sort --loops 2"] * 2)
    for call in attempt * 3:
        assert machine.run("bridge", *call.split()).returncode == 0
    assert "Unknown agent" in machine.run("bridge", "gap", "b", "unsorted").stderr
    machine.api.flood_control = False
    machine.serve()
    machine.drain()
    assert [each.text for each in machine.api.messages if "gap" in each.text] == [
        f"🔁 cycle: the review found a gap · loop {loop}\na: unsorted · fix: sort"
        for loop in ("1 of 2", "2 of 2", "3, past its 2")
    ]
