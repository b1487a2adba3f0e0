from datetime import UTC

import pytest

from bot.agents import texts
from bot.texts import runs
from bot.texts.message import LIMIT, units
from bot.texts.times import LocalTime
from store.report import Report
from store.steps import Step
from tests.rig.records import a_run


def digest_of(names, incomplete=()):
    """Its last task has failed."""
    report = Report(tasks_done_before=3, input_tokens=1_234_567, cost_usd=12.5)
    reason = f"1 of {len(names)} tasks did not succeed ({names[-1]})"
    run = a_run(state="failed", failure_reason=reason, choices=["all"], report=report)
    tasks = [
        (Step(1, place, name), a_run(place + 2, state="completed", artifact=f"runvigil/{name}"))
        for place, name in enumerate(names)
    ]
    tasks[-1] = (tasks[-1][0], a_run(999, state="failed", failure_reason="no proof"))
    return texts.digest(runs.alert(run, LocalTime(2000, UTC)), run, tasks, incomplete).fitted()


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
    assert (said.lines[1].text, said.buttons[0].label) == ("❌ task-199", "task-199")
    assert " more" in said.text
    assert len(said.buttons) <= 100


@pytest.mark.parametrize("count", [3, 12, 200])
def test_a_task_that_is_not_all_done_is_marked_however_many_there_are(count):
    said = digest_of([f"a-long-task-{n}" for n in range(count)], incomplete={count})
    assert f"-{count - 2} ⚠️ not all done" in said.text
    assert units(said.text) <= LIMIT
