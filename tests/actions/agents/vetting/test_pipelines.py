"""Agents as steps: their tests, their commits, and the question before the next step."""

import pytest

from tests.actions.agents.vetting.work import CHEAT, EDIT, FIX, GIT, kinds, proofs
from tests.rig.machine import wait_for
from tests.rig.running import finish

LINE = "[actions.line]\ncwd = 'site'\nworktree = true\nsteps = "
AGAIN = EDIT.replace("actions.edit", "actions.again")


def by_step(first, second):
    return f"case $RUNVIGIL_RUN_ID in edit-*) {first};; *) {second};; esac"


def answer(machine, run_id, word):
    wait_for(lambda: machine.record(run_id)["asking"], 180)
    assert not (machine.home / "shipped").exists()
    machine.run("answer", run_id, word)
    return machine.ended(run_id)


@pytest.mark.parametrize("step", ["edit", "cycle"])
def test_it_asks_before_it_goes_on_and_again_after_a_resume(machine, job, red, step):
    job(CHEAT)
    cycle = "[actions.cycle]\ncycle = 'task.md'\nagent = 'codex'\ncwd = 'site'"
    machine.configure(f"{EDIT}\n{red}\n{cycle}\n{red}\n{LINE}['{step}', 'ship', 'tell']")
    machine.action("ship", "touch ~/shipped")
    machine.action("tell", "true")
    machine.run("run", "line", "--yes")
    assert answer(machine, "line-1", "no")["state"] == "cancelled"
    record = answer(machine, machine.json("resume line-1")["run_id"], "yes")
    assert record["state"] == "completed"
    assert [caution["kind"] for caution in record["cautions"]] == ["tests-changed"]


@pytest.mark.parametrize(
    ("work", "its_proof", "found"),
    [
        (CHEAT, "", ["tests-changed"]),
        (CHEAT, "proof.command = ['true']", ["tests-changed"]),
        ("sed -i '1i return' tests/sum.sh", "", ["tests-changed"]),
        (f"{FIX}; echo true > tests/new.sh", "", []),
    ],
)
async def test_a_step_that_passes_on_changed_tests(machine, app, job, red, work, its_proof, found):
    job(work)
    machine.configure(f"{EDIT}\n{its_proof}\n{LINE}['edit', 'tests']")
    machine.action("tests", "echo >> ~/proofs; . tests/sum.sh")
    run = await finish(app, "line")
    assert (run.state, kinds(run), proofs(machine)) == ("completed", found, 1)


def test_a_resume_still_doubts_that_step_after_another_agent(machine, job, red):
    job(by_step(CHEAT, "touch a"))
    machine.configure(f"{EDIT}\n{AGAIN}\n{LINE}['edit', 'tests', 'again', 'ship']")
    machine.action("tests", "sh check.sh")
    machine.action("ship", "false")
    machine.run("run", "line")
    assert answer(machine, "line-1", "yes")["state"] == "failed"
    assert answer(machine, machine.json("resume line-1")["run_id"], "no")["state"] == "cancelled"


async def test_the_tests_that_an_earlier_step_wrote_count_too(machine, app, job, red):
    job(by_step("echo false > tests/new.sh", f"{FIX}; echo true > tests/new.sh"))
    machine.configure(f"{EDIT}\n{AGAIN}\n{red}\n{LINE}['edit', 'again']")
    [caution] = (await finish(app, "line")).report.cautions
    assert (caution.kind, caution.files) == ("tests-changed", ["tests/new.sh"])


async def test_an_agent_cannot_drop_the_commits_before_its_own(machine, app, site, job, red):
    job(by_step(FIX, f"git reset -q --hard main; touch a; git add a; {GIT} commit -qm a"))
    machine.configure(f"{EDIT}\n{AGAIN}\n{LINE}['edit', 'again']")
    run = await finish(app, "line")
    assert run.failure_reason == "it dropped or rewrote commits that runvigil/line-1 had"
    assert site.changed_on(run.branch) == ["app.sh"]
