"""A failed proof goes back to a worker."""

import pytest

from tests.actions.agents.stand_ins import APPROVE, codex_answers, gap_in, plan_of, stand_in
from tests.rig.running import finish, resume

TEST = """\
import unittest

class Lines(unittest.TestCase):
    def test_count(self):
        self.assertEqual(len(open("a").readlines()), {})
"""
TIERS = "\n".join(
    f"models.{tier} = {{agent = 'codex', model = '{tier}'}}" for tier in ("fast", "strong")
)


@pytest.fixture
def cycle(machine, site):
    """Each worker adds a line, and the proof wants so many."""

    def declare(lines, keys, first_review=APPROVE):
        site.commit_file("test_lines.py", TEST.format(lines))
        (machine.home / "task.md").write_text("Fix a typo.")
        proof = "proof.command = ['python', '-m', 'unittest']"
        machine.configure(
            f"[actions.job]\ncycle = 'task.md'\ncwd = 'site'\n{proof}\n{keys}", top=TIERS
        )
        script = f"""
            case $RUNVIGIL_RUN_ID in
            *-planner-*) {codex_answers(plan_of("fix a typo"))};;
            *-worker-*) echo x >> a; {codex_answers("Done.")};;
            *-debugger-*) {codex_answers("A line is missing.")};;
            *-reviewer-4) {codex_answers(first_review)};;
            *-reviewer-*) {codex_answers(APPROVE)};;
            esac"""
        stand_in(machine, "codex", script)

    machine.api.flood_control = False
    return declare


def turns(machine):
    rows = machine.rows("SELECT action, json_extract(details, '$.model') FROM runs WHERE parent")
    return [action[4:] + ("!" if model == "strong" else "") for action, model in rows]


def test_repairs_are_silent_and_resume_is_one_more(machine, site, cycle):
    cycle(3, "repairs = 1\nshare_output = 'tail'\nproof.only_paths = ['a']")
    machine.serve()
    machine.api.say("/run job")
    alert = machine.api.wait_message("job-1 failed: tests failed", "repair 1", timeout=120)
    assert "AssertionError: 2 != 3" in alert.code()
    assert machine.api.wait_message("🔧 job-1", "repair 1 of 1", "1 != 3").silent
    assert turns(machine) == ["planner", "worker", "debugger", "worker!", "debugger"]
    brief = (machine.home / "job-worker-5.prompt").read_text()
    assert "AssertionError: 1 != 3" in brief
    assert "A line is missing." in brief

    machine.api.press(alert, "Resume")
    machine.api.wait_message("job-7 completed", "repair 2", timeout=120)
    assert turns(machine)[5:] == ["worker!", "reviewer"]
    assert site.changed_on("runvigil/job-1") == ["a"]


async def test_a_change_after_the_review_is_proved_again(machine, app, site, cycle):
    cycle(1, "", gap_in(1))
    run = await finish(app, "job")
    assert run.failure_reason == "no proof: proof command python failed: exit 1"
    assert turns(machine) == ["planner", "worker", "reviewer", "worker", "debugger"]
    assert app.shared_tail(run) == []
    assert (await resume(app, run)).state == "failed"
    assert turns(machine)[5:] == ["worker!", "debugger"]
    site.git("switch", "-q", run.branch)


async def test_a_resume_that_cannot_begin_loses_nothing(machine, app, site, cycle):
    cycle(1, "proof.only_paths = ['b']\nrepairs = 2")
    run = await finish(app, "job")
    site.git("switch", "-q", run.branch)
    held_up = await resume(app, run)
    assert "checked out elsewhere" in held_up.failure_reason
    site.git("switch", "-q", "main")
    assert (await resume(app, held_up)).failure_reason == "it changed files outside only_paths: a"
    assert turns(machine) == ["planner", "worker", "debugger", "debugger"]
