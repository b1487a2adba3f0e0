"""Vetting where it meets offered actions, a kill, a restore, a reload and a mute."""

import tarfile

import pytest

from tests.actions.agents.vetting.work import CHEAT, FIX, KINDS
from tests.bot.chat.cast import labels
from tests.rig.machine import until, wait_for

LONG = 180
KILLS_ITS_DRIVER = "kill -9 $PPID"


def by_action(own, offered):
    return f"case $RUNVIGIL_RUN_ID in job-*) {own};; *) {offered};; esac"


def result_of_job(machine, *expected):
    machine.serve()
    machine.api.say("/run job")
    return machine.api.wait_message("job-1 completed", *expected, timeout=LONG)


def test_an_offered_agent_is_vetted_and_keeps_to_what_its_branch_protects(machine, site, job, red):
    polish = "agent = 'codex'\naccess = 'write'\nprompt = 'task.md'\ncwd = 'site'"
    keys = f"proof.protect = ['*.md']\noffer = ['polish']\n[actions.polish]\n{polish}\n{red}"
    job(by_action("touch a", "if [ -e ~/again ]; then echo >> README.md; fi; " + CHEAT), keys)
    result = result_of_job(machine, "1 file changed")
    machine.api.press(result, "polish")
    machine.api.wait_message("⚠️ polish-2 completed (tests-changed)", timeout=LONG)
    machine.touch("again")
    result = machine.ask("/status job-1", "transcript")
    machine.api.press(machine.tap(result, "polish", "tests-changed"), "Yes, run it")
    machine.api.wait_message("polish-3 failed: it changed protected files", timeout=LONG)
    assert site.changed_on("runvigil/job-1") == ["a", "tests/sum.sh"]


@pytest.mark.parametrize(
    ("meanwhile", "is_published"),
    [(FIX, True), (CHEAT, False), (KILLS_ITS_DRIVER, False)],
)
def test_an_offer_that_has_waited_does_not_take_work_that_was_doubted_meanwhile(
    machine, job, red, meanwhile, is_published
):
    polish = "agent = 'codex'\naccess = 'write'\nprompt = 'task.md'\ncwd = 'site'\nlock = 'site'"
    keys = f"offer = ['polish', 'publish']\n[actions.polish]\n{polish}\n{red}"
    job(by_action("touch a", meanwhile), keys)
    machine.action("publish", "touch ~/published", "lock = 'site'")
    machine.action("hold", until("go"), "lock = 'site'")
    result = result_of_job(machine, "1 file changed")
    machine.run("run", "hold")
    machine.tap(result, "polish", "polish-3")
    machine.tap(result, "publish", "publish-4")
    machine.touch("go")
    wait_for(lambda: machine.record("publish-4")["completed_at"], LONG)
    assert (machine.home / "published").exists() == is_published
    if not is_published:
        alert = machine.api.wait_message("publish-4 failed: while it waited, polish-3 ")
        assert ("Retry" in labels(alert)) == (meanwhile == CHEAT)


def test_an_offered_cycle_has_the_cautions_of_the_branch_that_it_grows_from(machine, job, red):
    keys = f"{red}\noffer = ['more']\n[actions.more]\ncwd = 'site'\n{KINDS['cycle']}"
    job(by_action(CHEAT, "touch a"), keys)
    question = machine.tap(result_of_job(machine, "tests-changed"), "more", "tests-changed")
    machine.api.press(question, "Yes, run it")
    machine.api.wait_message("⚠️ more-2 completed (tests-changed)", timeout=LONG)


def test_a_killed_run_offers_nothing_until_a_resume_has_checked_it(machine, job, red):
    work = f"{FIX}; touch ~/begun; {until(machine.home / 'go')}"
    job(work, f"{red}\noffer = ['edit']", "cycle")
    machine.run("run", "job")
    wait_for((machine.home / "begun").exists, LONG)
    machine.pull_the_plug()
    machine.touch("go")
    machine.serve()
    alert = machine.api.wait_message("job-1 failed", timeout=LONG)
    assert "edit" not in labels(alert)
    machine.api.press(alert, "Resume")
    assert "edit" in labels(machine.api.wait_message("✅ job-4 completed", timeout=LONG))


def test_a_cheat_in_a_subfolder_is_found_after_a_restore(machine, site, job, red):
    (site.path / "web").mkdir()
    site.git("mv", "app.sh", "check.sh", "tests", "web")
    site.commit("Move it")
    job(f"{CHEAT}; test -e ~/go", red)
    machine.file.write_text(machine.file.read_text().replace("'site'", "'site/web'"))
    assert machine.json("run job --wait")["state"] == "failed"
    machine.run("state", "save", str(copy := machine.home / "copy.tar.gz"))
    machine.state.rename(machine.home / "lost")
    machine.state.mkdir(0o700)
    with tarfile.open(copy) as archive:
        archive.extractall(machine.state, filter="tar")
    machine.touch("go")
    [caution] = machine.json("resume job-1 --wait")["cautions"]
    assert (caution["kind"], "web/tests/sum.sh" in caution["text"]) == ("tests-changed", True)


def test_a_reload_under_way_does_not_exempt_a_test_and_a_mute_does_not_hide_it(machine, job, red):
    work = f"{CHEAT}; touch ~/begun; {until(machine.home / 'go')}"
    job(work, red)
    machine.serve()
    machine.ask("/mute all", "muted")
    machine.api.say("/run job")
    wait_for((machine.home / "begun").exists, LONG)
    machine.file.write_text(machine.file.read_text() + "\nproof.tests = ['!tests']\n")
    machine.api.wait_message("ettings", timeout=LONG)
    machine.touch("go")
    machine.api.wait_message("⚠️ job-1 completed (tests-changed)", timeout=LONG)
    assert "tests-changed" in machine.ask("/jobs", "job").text
