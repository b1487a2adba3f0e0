from dataclasses import replace
from datetime import UTC

import pytest

from bot.agents import texts
from bot.texts import runs
from bot.texts.message import LIMIT, units
from bot.texts.times import LocalTime
from store.cause import FAILED_BEFORE, Cause
from store.report import Report
from store.steps import Step
from tests.rig.cautions import CHEAT
from tests.rig.records import a_run


def digest_of(names, cautioned=(), failed=1, reason="it changed protected files"):
    """Its last tasks have failed, and those in the places `cautioned` have a caution."""
    report = Report(
        cautions=[CHEAT] * len(cautioned),
        tasks_done_before=3,
        input_tokens=1_234_567,
        cost_usd=12.5,
    )
    summary = f"{failed} of {len(names)} tasks did not succeed ({names[-1]})"
    run = a_run(state="failed", failure_reason=summary, choices=["all"], report=report)
    tasks = [
        (Step(1, place, name), a_run(place + 2, state="completed", artifact=f"runvigil/{name}"))
        for place, name in enumerate(names)
    ]
    for place in cautioned:
        tasks[place] = tasks[place][0], replace(tasks[place][1], report=Report(cautions=[CHEAT]))
    how = {"state": "failed", "cause": Cause.FORBIDDEN_CHANGE, "failure_reason": reason}
    tasks[-failed:] = [(step, replace(task, **how)) for step, task in tasks[-failed:]]
    return texts.digest(runs.alert(run, LocalTime(2000, UTC)), run, tasks).fitted()


@pytest.mark.parametrize("length", [4, 25, 60])
def test_ten_tasks_each_have_a_line_and_a_button(length):
    said = digest_of([f"{n:02}-{'x' * length}" for n in range(10)])
    assert [line.text[:4] for line in said.lines[1:11]] == [
        *(f"✅ 0{n}" for n in range(9)),
        "❌ 09",
    ]
    assert [button.label[:2] for button in said.buttons[:10]] == [f"0{n}" for n in range(10)]
    assert "12.50 USD" in said.text
    assert units(said.text) <= LIMIT


def test_of_too_many_tasks_the_failed_come_first():
    said = digest_of([f"task-{n}" for n in range(200)])
    assert said.lines[1].text == "❌ task-199 · it changed protected files"
    assert said.buttons[0].label == "task-199"
    assert " more" in said.text
    assert len(said.buttons) <= 100


@pytest.mark.parametrize(("count", "failed"), [(3, 1), (12, 1), (40, 30), (200, 1)])
def test_a_task_with_a_caution_has_its_line_however_many_there_are(count, failed):
    place = count - failed - 1
    said = digest_of([f"a-long-task-{n}" for n in range(count)], [place], failed)
    assert f"⚠️ a-long-task-{place} · tests-changed" in said.text
    assert f"a-long-task-{place}" in [button.label for button in said.buttons]
    assert units(said.text) <= LIMIT


def test_cautions_and_failures_that_find_no_room_are_counted():
    said = digest_of([f"task-{n}" for n in range(40)], range(30), failed=2)
    shown = said.text.count("· tests-changed")
    assert f"and {40 - shown} more: {30 - shown} with cautions, 2 failed" in said.text


@pytest.mark.parametrize("count", [2, 40])
def test_that_a_task_failed_before_outlasts_its_reason(count):
    said = digest_of([f"task-{n}" for n in range(count)], reason="x" * 300 + FAILED_BEFORE)
    assert f"x…{FAILED_BEFORE}" in said.text
