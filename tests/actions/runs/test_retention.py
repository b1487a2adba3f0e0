import time

from actions.base.durations import DAY
from actions.runs import retention
from tests.rig.running import finish, resume, start

KEEP = 90 * DAY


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
    machine.rows("UPDATE outbox SET sent_revision = revision")
    await retention.prune(app.store, KEEP, resumed.triggered_at + KEEP)
    assert machine.run_ids() == ["line-1", "line-3", "step-4"]
    assert (app.folder(failed).path / "worktree").is_dir()

    for _ in range(2):
        await retention.prune(app.store, KEEP, time.time() + 2 * KEEP)
    assert machine.run_ids() == []
    repository.git("switch", "-q", failed.branch)
