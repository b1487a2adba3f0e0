import os
import shutil
import signal

import pytest

from actions.base.refusal import Refusal
from bot.settings import loading
from bot.settings.loading import SettingsError
from tests.rig.machine import until, wait_for
from tests.rig.repository import Repository
from tests.rig.running import ended, finish, pending_kinds, resume, start


def pipeline(machine, keys="", **steps):
    """A step is its script, or its script and its keys."""
    machine.configure(f"[actions.line]\nsteps = {list(steps)}\n{keys}")
    for name, step in steps.items():
        machine.action(name, *([step] if isinstance(step, str) else step))


def states(machine):
    return dict(machine.rows("SELECT run_id, state FROM runs"))


def test_a_failed_step_gives_one_alert_and_resume_starts_at_that_step(machine):
    second = ("echo 'it broke'; test -e fixed", "share_output = 'tail'")
    pipeline(machine, first="echo ran >> count", second=second, third="true")
    machine.api.flood_control = False
    machine.serve()
    assert machine.run("run", "line", "--wait").returncode == 1
    alert = machine.api.wait_message("line-1 failed at second-3: exit 1", "it broke")
    assert "first-2 completed" in alert.text
    assert "third not started" in alert.text
    machine.drain()
    assert machine.api.messages == [alert]

    machine.touch("fixed")
    machine.tap(alert, "Resume", "line-4 completed", "first-2", "second-5", "third-6")
    assert (machine.home / "count").read_text() == "ran\n"


def test_resume_can_be_typed_and_offers_what_has_stopped(machine):
    pipeline(machine, first="true", second="test -e fixed")
    machine.api.flood_control = False
    machine.serve()
    machine.ask("/resume", "No run can be resumed")
    assert "/resume" in machine.ask("/help all", "/status").text
    machine.ask("/run line", "line-1 failed")
    machine.tap(machine.ask("/resume", "shall I resume"), "line-1", "line-4 failed")
    machine.touch("fixed")
    machine.ask("/resume line", "line-6 completed")
    machine.ask("/resume line-4", "resumed already")
    machine.ask("/resume line-6", "cannot be resumed")
    machine.ask("/resume", "No run can be resumed")


async def test_resume_rewinds_the_worktree_after_saving_the_rest(machine, app, site):
    second = f"echo half > b; echo more >> a; test -e {machine.home}/fixed"
    pipeline(machine, "cwd = 'site'\nworktree = true", first="echo one > a", second=second)
    failed = await finish(app, "line")
    assert site.changed_on(failed.branch) == ["a"]

    pipeline(machine, "cwd = 'site'\nworktree = true", first="false", second="echo two > c")
    resumed = await resume(app, failed)
    assert (resumed.state, resumed.branch) == ("completed", failed.branch)
    assert site.changed_on(failed.branch) == ["a", "c"]
    assert site.git("show", f"{failed.branch}:a") == "one"
    site.git("switch", "-q", failed.branch)
    site.git("apply", str(app.folder(resumed).path / "unproved.patch"))
    assert [(site.path / name).read_text() for name in "ab"] == ["one\nmore\n", "half\n"]


async def test_after_a_reboot_nothing_restarts_and_resume_goes_on(machine, app):
    pipeline(machine, first="echo ran >> count", second=f"touch begun; {until('go')}")
    run = await start(app, "line")
    wait_for((machine.home / "begun").exists)
    machine.pull_the_plug()
    machine.rows("UPDATE runs SET boot = 'an earlier one'")
    assert machine.json("check", "--mark-failed")["newly_failed"] == 2
    assert await pending_kinds(app) == ["failing"]

    machine.touch("go")
    assert (await resume(app, await ended(app, run))).state == "completed"
    assert (machine.home / "count").read_text() == "ran\n"


@pytest.mark.parametrize("how", ["cancel", "deadline", "lost keeper"])
async def test_stopping_a_pipeline_stops_its_step(machine, app, how):
    script = "trap 'echo >> terms' TERM; touch begun; while :; do sleep 0.1; done"
    keys = "timeout = 6" if how == "deadline" else ""
    pipeline(machine, keys, first=(script, "stop_grace = 0.5"), second="true")
    run = await start(app, "line")
    wait_for((machine.home / "begun").exists)
    if how == "cancel":
        await app.runner.cancel(run, "a test")
    elif how == "lost keeper":
        os.kill(min(machine.keepers(), key=lambda keeper: keeper.create_time()).pid, signal.SIGKILL)
    await ended(app, run)
    assert machine.ended("first-2")["state"] == "cancelled"
    assert states(machine).keys() == {"line-1", "first-2"}
    assert machine.workers() == []
    assert await pending_kinds(app) == ([] if how == "cancel" else ["failing"])
    assert how == "lost keeper" or (machine.home / "terms").read_text() == "\n"


def test_a_step_with_confirm_waits_for_a_tap(machine):
    pipeline(machine, first="true", publish=("true", "confirm = true"))
    machine.api.flood_control = False
    machine.serve()
    question = machine.ask("/run line", "is ready for its step publish", "first-2 completed")
    assert list(states(machine)) == ["line-1", "first-2"]
    machine.tap(question, "Yes", "Your answer is in")
    assert machine.ended("line-1")["state"] == "completed"
    machine.tap(question, "No", "has been used")


@pytest.mark.parametrize(("answer", "state"), [("no", "cancelled"), (None, "failed")])
async def test_a_step_that_is_not_confirmed_never_starts(machine, app, answer, state):
    pipeline(machine, "" if answer else "answer_within = 0.2", publish=("true", "confirm = true"))
    run = await start(app, "line")
    if answer:
        wait_for(
            lambda: b"runvigil answer line-1 yes|no" in app.folder(run).transcript.read_bytes()
        )
        pipeline(machine, publish=("echo changed", "confirm = true"))
        wait_for(lambda: "has changed" in machine.run("answer", "1", "yes").stderr)
        assert machine.run("answer", "1", answer).returncode == 0
    assert states(machine) | {"line-1": (await ended(app, run)).state} == {"line-1": state}


def test_yes_at_the_terminal_confirms_the_steps_too(machine):
    pipeline(machine, publish=("true", "confirm = true"))
    assert machine.run("run", "line", "--yes", "--wait").returncode == 0


async def test_steps_get_their_own_variables_and_the_pipelines_choices(machine, app):
    first = (
        "echo {stage} $SHARED $API_TOKEN",
        "choices.stage = ['a', 'b']\nenv.API_TOKEN = 's3cret!'",
    )
    pipeline(machine, "choices.stage = ['b']\nenv.SHARED = 'all'", first=first, second="env")
    run = await finish(app, "line", "b")
    assert (machine.state / "runs/2/transcript.log").read_text() == "b all s3cret!\n"
    assert "s3cret!" not in (machine.state / "runs/3/transcript.log").read_text()
    assert "s3cret!" not in (app.folder(run).path / "spec.json").read_text()
    assert run.deadline_at is None


async def test_a_step_that_is_under_way_for_someone_else_is_waited_for(machine, app):
    pipeline(machine, first=until("go"))
    await start(app, "first")
    run = await start(app, "line")
    wait_for(lambda: b"waiting for first-1" in app.folder(run).transcript.read_bytes())
    machine.touch("go")
    await ended(app, run)
    assert states(machine) == dict.fromkeys(["first-1", "line-2", "first-3"], "completed")


async def test_nothing_is_committed_to_a_branch_that_a_step_switched_to(machine, app, site):
    site.git("branch", "release")
    pipeline(machine, "cwd = 'site'\nworktree = true", first="git switch -q release; touch x")
    assert "no longer on runvigil/line-1" in (await finish(app, "line")).failure_reason
    assert site.changed_on("release") == []


async def test_a_worktree_needs_a_repository(machine, app):
    pipeline(machine, "cwd = '.'\nworktree = true", first="true")
    assert (await finish(app, "line")).failure_reason.endswith("is not in a git repository")


@pytest.mark.parametrize(
    ("tables", "problem"),
    [
        ("a.steps = ['nope']", "actions.a.steps: 'nope' is no action"),
        ("a.steps = ['b']\nb.steps = ['a']", "a → b → a is a loop"),
        ("a.steps = []", "actions.a.steps: it is empty"),
        (f"a.steps = {['c'] * 51}", "over the limit of 50"),
        pytest.param(
            "".join(f"p{n}.steps = ['p{n + 1}']\n" for n in range(1500)) + "p1500.steps = ['c']",
            "actions.p0: pipelines are nested over the limit of 50 deep",
            id="nested",
        ),
        ("a.steps = ['b']\nb = { steps = ['c'], confirm = true }", "b has terms of its own"),
        ("a.steps = ['b']\nb = { command = ['x'], choices.n = ['1'] }", "b needs a n"),
        ("a.steps = ['b']\nb = { command = ['x'], operators = [111] }", "actions.a.operators"),
        ("a = { steps = ['c'], worktree = true }", "actions.a.cwd is missing"),
        ("a = { steps = ['c'], command = ['x'] }", "actions.a.steps does not go with command"),
        ("a = { command = ['x'], proof.findings = true }", "write the path of the report"),
    ],
)
def test_wrong_settings(machine, tables, problem):
    machine.configure(f"[actions]\nc.command = ['true']\n{tables}")
    with pytest.raises(SettingsError) as refused:
        loading.load(machine.file)
    assert problem in refused.value.problem


WORKTREE = "cwd = 'site'\nworktree = true"


async def test_resume_leaves_a_branch_alone_that_the_owner_has_checked_out(machine, app, site):
    pipeline(machine, WORKTREE, first="touch a", second=f"test -e {machine.home}/fixed")
    failed = await finish(app, "line")
    shutil.rmtree(app.folder(failed).path / "worktree")
    site.git("switch", "-q", failed.branch)
    site.git("commit", "-q", "--allow-empty", "-m", "The owner's own")
    refused = await resume(app, failed)
    assert "is checked out elsewhere" in refused.failure_reason
    assert site.git("log", "-1", "--format=%s") == "The owner's own"
    site.git("switch", "-q", "main")
    machine.touch("fixed")
    assert (await resume(app, refused)).state == "completed"


async def test_a_step_of_another_repository_is_refused_before_any_runs(machine, app, site):
    Repository(machine.home / "infra")
    pipeline(machine, WORKTREE, first="true", second=("rm -rf src", "cwd = 'infra'"))
    assert "second is in another repository" in (await finish(app, "line")).failure_reason
    assert machine.run_ids() == ["line-1"]


async def test_work_in_a_nested_repository_is_kept_and_fails_the_run(machine, app, site):
    identity = "-c user.name=a -c user.email=a@example.com"
    nest = f"git init -q app; cd app; touch main.py; git add .; git {identity} commit -qm x"
    pipeline(machine, WORKTREE, first=nest)
    run = await finish(app, "line")
    assert (run.state, run.quote) == ("failed", "app")
    assert (app.folder(run).path / "worktree/app/main.py").exists()


@pytest.mark.parametrize("keys", ["cwd = 'site'", WORKTREE])
async def test_resume_sees_the_owners_fix_and_does_not_blame_the_step(machine, app, site, keys):
    audit = (
        "echo $RUNVIGIL_RUN_ID > log; exit 0",
        "proof = { only_paths = ['log'], command = ['ls', 'LICENSE'] }",
    )
    pipeline(machine, keys, audit=audit)
    failed = await finish(app, "line")
    site.write("LICENSE", "Free")
    site.commit("Add the licence")
    assert (await resume(app, failed)).state == "completed"


async def test_a_pipeline_that_failed_at_its_baseline_can_be_resumed(machine, app, site):
    pipeline(machine, "cwd = 'site'\nproof.only_paths = ['log']", first="echo x > log")
    site.git("init", "-q", "empty")  # git cannot add a repository that has no commit.
    failed = await finish(app, "line")
    assert failed.failure_reason.startswith("git add failed")
    shutil.rmtree(site.path / "empty")
    assert (await resume(app, failed)).state == "completed"


async def test_a_file_from_before_the_resume_is_still_the_pipelines_proof(machine, app):
    pipeline(machine, "proof.files = ['out']", first="echo x > out", second="test -e fixed")
    failed = await finish(app, "line")
    machine.touch("fixed")
    assert (await resume(app, failed)).artifact == "out"


async def test_a_resume_that_could_not_start_is_not_used_up(machine, app):
    machine.touch("step.env")
    pipeline(machine, first=("false", "env_file = 'step.env'"))
    failed = await finish(app, "line")
    (machine.home / "step.env").unlink()
    with pytest.raises(Refusal, match="cannot be resumed yet"):
        await resume(app, failed)
