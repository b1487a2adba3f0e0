import time

import pytest

from actions.base.durations import DAY
from actions.base.refusal import Refusal
from actions.runs import retention
from tests.rig.machine import until, wait_for
from tests.rig.running import deliver, ended, finish, pending_kinds, resume, retried, start

KEEP = 90 * DAY


async def prune_all(app):
    """As with a `keep` of nothing, for records and for folders."""
    later, keeps = time.time() + 2 * KEEP, dict.fromkeys(app.settings.actions, KEEP)
    await retention.prune_folders(app.store, keeps, later)
    await retention.prune(app.store, KEEP, later)


async def test_no_step_of_an_open_pipeline_is_pruned(machine, app):
    machine.configure("[actions.line]\nsteps = ['stop']\nalways = ['start', 'ping']")
    for name, script in {"stop": "true", "start": "true", "ping": until("go")}.items():
        machine.action(name, script)
    line = await start(app, "line")
    wait_for(lambda: "ping-4" in machine.run_ids())
    await prune_all(app)
    assert machine.run_ids() == ["line-1", "stop-2", "start-3", "ping-4"]
    assert len(list((machine.state / "runs").iterdir())) == 4
    machine.touch("go")
    assert (await ended(app, line)).state == "completed"
    assert await pending_kinds(app) == []
    await prune_all(app)
    assert machine.run_ids() == list((machine.state / "runs").iterdir()) == []


async def test_the_steps_of_a_pipeline_stay_until_its_alert_is_delivered(machine, app):
    machine.configure("[actions.line]\nsteps = ['step']")
    machine.action("step", "false")
    await finish(app, "line")
    await prune_all(app)
    assert machine.run_ids() == ["line-1", "step-2"]


async def test_earlier_attempts_stay_while_a_retry_is_pending(machine, app):
    machine.action("job", "false", "retries = 1\nretry_delay = '1h'")
    first = await start(app, "job")
    await retried(app, first)
    await prune_all(app)
    assert machine.run_ids() == ["job-1", "job-2"]
    assert app.folder(first).transcript.exists()


async def test_whoever_waits_for_a_run_that_has_been_pruned_is_told_so(machine, app):
    machine.action("job", "true")
    run = await start(app, "job")
    await ended(app, run)
    await prune_all(app)
    with pytest.raises(Refusal, match="job-1 is no longer on record"):
        await ended(app, run)


def test_the_buttons_of_an_open_question_outlast_keep(machine):
    machine.configure("[actions.line]\nsteps = ['publish']", top="keep = '0.2s'")
    machine.action("publish", "touch published", "confirm = true")
    machine.serve()
    machine.api.say("/run line")
    question = machine.api.wait_message("is ready for its step publish")
    machine.run("exec", "--", "true")
    wait_for(lambda: machine.run_ids() == ["line-1"])
    machine.tap(question, "Yes", "Your answer is in")
    wait_for((machine.home / "published").exists)


async def test_pruning_spares_open_runs_undelivered_alerts_and_what_is_young(machine, app):
    for name, script in {"done": "true", "broken": "false", "busy": "sleep 600"}.items():
        machine.action(name, script)
    done, _, _ = await finish(app, "done"), await finish(app, "broken"), await start(app, "busy")
    await retention.prune(app.store, KEEP, time.time() + KEEP - 60)
    assert len(machine.run_ids()) == 3
    await retention.prune(app.store, KEEP, time.time() + KEEP + 60)
    assert machine.run_ids() == ["broken-2", "busy-3"]
    assert not app.folder(done).path.exists()
    assert machine.rows("SELECT 1 FROM events WHERE run = 1") == []


async def test_pruning_goes_in_small_steps_and_no_number_comes_back(machine, app, monkeypatch):
    monkeypatch.setattr(retention, "STEP", 2)
    machine.action("job", "true")
    for _ in range(3):
        await finish(app, "job")
    later = time.time() + 2 * KEEP
    assert await retention.prune(app.store, KEEP, later)
    assert machine.run_ids() == ["job-3"]
    assert not await retention.prune(app.store, KEEP, later)
    assert (await finish(app, "job")).run_id == "job-4"


async def test_a_worktree_outlasts_its_run_while_it_is_resumed_and_then_frees_its_branch(
    machine, app, repository
):
    machine.configure("[actions.line]\nsteps = ['step']\ncwd = 'site'\nworktree = true")
    machine.action("step", "false")
    failed = await finish(app, "line")
    resumed = await resume(app, failed)
    await deliver(app)
    await retention.prune(app.store, KEEP, resumed.triggered_at + KEEP)
    assert machine.run_ids() == ["line-1", "step-2", "line-3", "step-4"]
    assert (app.folder(failed).path / "worktree").is_dir()

    for _ in range(2):
        await retention.prune(app.store, KEEP, time.time() + 2 * KEEP)
    assert machine.run_ids() == []
    repository.git("switch", "-q", failed.branch)


async def prune_folders(app, after):
    keeps = retention.own_keeps(app.settings.catalogue)
    while await retention.prune_folders(app.store, keeps, time.time() + after):
        pass
    return sorted(int(folder.name) for folder in (app.store.folder / "runs").iterdir())


async def test_the_defaults_keep_reaches_cron_lines_and_steps_go_with_their_parent(machine, app):
    machine.configure("[defaults]\nkeep = '1d'\n[actions.line]\nsteps = ['step']\nkeep = '3d'")
    machine.action("step", "true")
    await finish(app, "line")
    await finish(app, "step")
    machine.run("exec", "--name", "sync", "--", "true")
    assert await prune_folders(app, 2 * DAY) == [1, 2]
    assert await prune_folders(app, 4 * DAY) == []
    assert machine.run_ids() == ["line-1", "step-2", "step-3", "exec-4"]
    assert (await finish(app, "step")).run_id == "step-5"


async def test_a_folder_stays_while_a_resumed_run_works_in_it(machine, app, repository):
    line = "[actions.line]\nsteps = ['step']\ncwd = 'site'\nworktree = true\nkeep = '1d'"
    machine.configure(line)
    machine.action("step", "false")
    failed = await finish(app, "line")
    await deliver(app)
    await resume(app, failed)
    assert await prune_folders(app, 2 * DAY) == [1, 2, 3, 4]
    await deliver(app)
    assert await prune_folders(app, 2 * DAY) == []
    repository.git("switch", "-q", failed.branch)
    assert "cannot be resumed" in machine.run("resume", "line-3").stderr


@pytest.mark.parametrize(
    ("tables", "error"),
    [
        ("[defaults]\nkeep = '91d'", "defaults.keep is longer than the top-level keep"),
        ("[actions.a]\ncommand = ['true']\nkeep = '91d'", "after 90 d: shorten it, or raise"),
        ("[actions.a]\ncommand = ['true']\nkeep = 7", 'write "7d" or "7s"'),
    ],
)
def test_a_keep_that_cannot_be_meant_is_refused(machine, tables, error):
    machine.configure(tables)
    assert error in machine.run("jobs").stderr


async def test_the_service_prunes_by_an_actions_keep(machine, app):
    machine.action("ping", "true", "keep = '1s'")
    run = await finish(app, "ping")
    machine.serve()
    wait_for(lambda: not app.folder(run).path.exists())
    assert machine.json("history", "ping")["count"] == 1
