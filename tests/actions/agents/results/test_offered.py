"""What runs on a result's branch: an offered action, or the steps after a cycle."""

import pytest

from actions.agents import account
from bot.settings import loading
from tests.actions.agents.stand_ins import plan_of
from tests.bot.chat.cast import labels
from tests.rig.repository import Repository
from tests.rig.running import finish, resume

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


async def test_what_a_cycle_copies_is_masked_in_all_of_its_pipeline(machine, app, site, cycle):
    site.write(".env", "COLOUR=a-private-shade")
    line = "[actions.line]\nsteps = ['job', 'last']"
    cycle(f"copy = ['.env']\n{line}", plan_of("(cat .env; echo) > a"))
    machine.action("last", "cat .env", "share_output = 'tail'")
    run = await finish(app, "line")
    assert app.shared_tail(await app.named_run("last")) == ["COLOUR=•••"]
    assert "+COLOUR=•••" in account.document("diff", app.folder(run), []).decode()


async def test_the_steps_after_an_agent_with_a_worktree_test_its_work(machine, app, site):
    machine.program("breaks", "echo broken > src/app.py")
    fix = "agent = 'mine'\nprompt = 'task.md'\ncwd = 'site'\naccess = 'write'\nworktree = true"
    line = "[actions.line]\nsteps = ['fix', 'verify']"
    machine.configure(f"[agents.mine]\ncommand = ['breaks']\n[actions.fix]\n{fix}\n{line}")
    machine.action("verify", "grep pass src/app.py", "cwd = 'site'")
    (machine.home / "task.md").write_text("Fix it.")
    run = await finish(app, "line")
    assert run.failure_reason == "verify-3 failed: exit 1"
    assert site.changed_on(run.report.branch) == ["src/app.py"]


async def test_a_pipeline_may_have_cycles_in_two_repositories(machine, app, site, cycle):
    shop = Repository(machine.home / "shop")
    other = "[actions.other]\ncycle = 'task.md'\ncwd = 'shop'\nagent = 'codex'"
    cycle(f"{other}\n[actions.line]\nsteps = ['job', 'other']")
    run = await finish(app, "line")
    assert run.state == "completed", run.failure_reason
    assert site.changed_on("runvigil/line-1") == shop.changed_on(run.artifact) == ["a"]


async def test_resume_takes_in_a_copied_file_that_was_fixed(app, site, cycle):
    site.write(".env", "MODE=wrong")
    site.write("extra", "")
    proof = "proof.command = ['sh', '-c', 'grep right .env && test -e extra']"
    cycle(f"copy = ['.env']\n{proof}")
    failed = await finish(app, "job")
    site.write(".env", "MODE=right")
    cycle(f"copy = ['.env', 'extra']\n{proof}")
    assert (await resume(app, failed)).state == "completed"
    assert site.changed_on("runvigil/job-1") == ["a"]


async def test_a_cycles_proof_output_is_looked_for_in_its_workers_answers(app, cycle):
    cycle("proof.output = '\\d+ passed'", answer="12 passed")
    assert (await finish(app, "job")).state == "completed"
