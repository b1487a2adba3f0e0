"""What runs on a result's branch: an offered action, or the steps after a cycle."""

import pytest

from bot.settings import loading
from tests.bot.chat.cast import labels
from tests.rig.running import finish, resume
from tests.rig.stand_ins import plan_of

WHERE = "echo $(git branch --show-current) $(cat a .env)"
SET_UP = "setup = ['sh', '-c', 'echo ready > .env']"


def result_of_job(machine):
    machine.api.flood_control = False
    machine.serve()
    machine.run("run", "job", "--wait")
    return machine.api.wait_message("job-1 completed", "1 file changed")


def test_an_offered_command_runs_on_the_branch_and_so_does_its_retry(machine, site, cycle):
    site.git("init", "-q", "--bare", remote := str(machine.home / "remote.git"))
    cycle(f"{SET_UP}\noffer = ['open-pr', 'elsewhere']")
    script = f"{WHERE} >> ~/seen; test -e ~/online && git push -q {remote} HEAD"
    machine.action("open-pr", script, "confirm = true")
    machine.action("elsewhere", "pwd > ~/place", f"cwd = '{machine.home}/bin'")
    result = result_of_job(machine)
    site.git("switch", "-q", "runvigil/job-1")
    before = site.as_the_owner_sees_it()

    question = machine.tap(result, "open-pr", "Run open-pr on the branch of job-1?")
    machine.tap(question, "Yes, run it", "open-pr-5 failed")
    machine.touch("online")
    alert = machine.ask("/status open-pr-5", "transcript")
    assert "Discard" not in labels(alert)
    machine.tap(machine.tap(alert, "Retry", "on the branch"), "Yes, run it", "open-pr-6 completed")
    assert (machine.home / "seen").read_text() == "runvigil/job-1 one ready\n" * 2
    assert "refs/heads/runvigil/job-1" in site.git("ls-remote", remote)
    assert site.as_the_owner_sees_it() == before
    machine.tap(result, "elsewhere", "elsewhere-7 completed")
    assert (machine.home / "place").read_text() == f"{machine.home}/bin\n"


def test_what_an_offered_agent_or_pipeline_changes_is_committed_there(machine, site, cycle):
    (machine.home / "polish.md").write_text("do: cp a polished")
    polish = "agent = 'codex'\nprompt = 'polish.md'\ncwd = 'site'\naccess = 'write'"
    ship = "steps = ['stamp']"
    cycle(
        f"offer = ['polish']\n[actions.polish]\n{polish}\noffer = ['ship']\n[actions.ship]\n{ship}"
    )
    machine.action("stamp", "cp polished stamped")
    polished = machine.tap(result_of_job(machine), "polish", "polish-5", "1 file changed")
    machine.tap(polished, "ship", "ship-6 completed", "1 file changed")
    assert site.changed_on("runvigil/job-1") == ["a", "polished", "stamped"]
    assert not site.git("status", "--porcelain")


@pytest.mark.parametrize("keys", ["", f"cwd = 'site'\nworktree = true\n{SET_UP}"])
async def test_a_cycle_is_a_step_and_is_resumed_with_its_plan(machine, app, site, cycle, keys):
    line = f"[actions.line]\nsteps = ['first', 'job', 'last']\n{keys}"
    cycle(f"{SET_UP}\n{line}", plan_of("echo one > a", f"touch b; test -e {machine.home}/fixed"))
    machine.action("first", "echo a-hint", "proof.output = 'a-hint'")
    machine.action("last", f"{WHERE} > {machine.home}/seen")
    failed = await finish(app, "line")
    assert failed.failure_reason.startswith("job-3 failed: part 2 did not succeed")
    assert "a-hint" in (machine.home / "job-planner-4.prompt").read_text()
    machine.touch("fixed")
    run = await resume(app, failed)
    assert (run.state, run.report.diffstat.files) == ("completed", 2)
    assert (machine.home / "seen").read_text() == "runvigil/line-1 one ready\n"
    assert sum("planner" in run_id for run_id in machine.run_ids()) == 1
    assert machine.run("clean", "--yes").returncode == 0
    assert site.git("branch", "--format=%(refname:short)") == "main"
    assert len(site.git("worktree", "list").splitlines()) == 1


def test_a_backlog_is_no_step(machine, site):
    night = "[actions.night]\ntasks = '*.md'\ncwd = 'site'\nagent = 'codex'"
    machine.configure(f"{night}\n[actions.line]\nsteps = ['night']")
    with pytest.raises(loading.SettingsError, match="night is a backlog"):
        loading.load(machine.file)
