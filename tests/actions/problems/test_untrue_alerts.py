"""Alerts that would leave the owner nothing to do, and all-clears that would not be true."""

import pytest

from actions.base import clock
from actions.base.durations import HOUR, MINUTE
from actions.jobs import schedules
from actions.jobs.survey import Surveyor
from actions.problems import faults
from bot.settings import loading
from bot.views import overview_of
from store import problems, pruning
from tests.rig.history import remember
from tests.rig.machine import until, wait_for
from tests.rig.running import finish, retried, start
from tests.rig.views import make_due

YEARLY = "schedule = '0 2 1 1 *'\nstale_after = '1d'\n"
CATCHES_UP = f"{YEARLY}catch_up = true\n"


async def listed(app):
    return [(each.kind, each.name) for each in (await overview_of(app)).problems]


async def come_due(machine, app, name, ago=0):
    app.adopt(loading.load(machine.file))
    step = app.runner, app.settings.catalogue, app.settings.schedules
    await schedules.step(*step, clock.now().at)
    make_due(machine, name, clock.now().at - ago)
    await schedules.step(*step, clock.now().at)
    await app.runner.finish()


def has_started(machine, count):
    def started():
        machine.run("status")
        return len(machine.rows("SELECT 1 FROM runs WHERE state = 'started'")) == count

    wait_for(started)


async def test_a_usual_pipeline_makes_nothing_late_that_waits_for_its_step(
    machine, app, move_clock
):
    machine.configure("[actions.nightly]\nsteps = ['dump']\nstale_after = '1d'")
    machine.action("dump", until("go"), "lock = 'db'\nstale_after = '1d'\ntimeout = 'never'")
    machine.action("vacuum", "true", f"{CATCHES_UP}lock = 'db'\nwait_limit = 'never'")
    await remember(app.store, "nightly", "PPP", [HOUR] * 3)
    await start(app, "nightly")
    has_started(machine, 2)
    await come_due(machine, app, "vacuum")
    move_clock(HOUR, HOUR)
    assert await listed(app) == []
    move_clock(9 * HOUR, HOUR)  # A sleep adds nothing to its length.
    assert await listed(app) == []
    move_clock(2.2 * HOUR, 2.2 * HOUR)
    assert await listed(app) == [("late", "vacuum")]


async def test_a_first_round_has_until_its_deadline(machine, app, move_clock):
    keys = "choices.what = ['db', 'mail']\nschedule_choices = 'all'\ntimeout = '9m'"
    machine.action("backup", until("go"), CATCHES_UP + keys)
    await come_due(machine, app, "backup")
    has_started(machine, 1)
    move_clock(8 * MINUTE, 8 * MINUTE)
    assert await listed(app) == []


async def test_a_retry_has_its_grace(machine, app):
    machine.action("job", f"{until('go')}; exit 3", f"{YEARLY}retries = 1\nretry_delay = '1h'")
    run = await start(app, "job", origin="schedule")
    machine.touch("go")
    await retried(app, run)
    machine.rows("UPDATE jobs SET covered_at = 1, due_at = 2, last_due_at = 2")
    assert await listed(app) == []


async def test_the_push_is_silent_for_a_job_that_may_yet_catch_up(machine, app):
    machine.action("job", "true", YEARLY)
    await come_due(machine, app, "job", ago=HOUR)
    await Surveyor().step(app.store, app.watched)
    assert (await listed(app), (await overview_of(app)).pressing) == ([("late", "job")], [])


async def test_a_late_line_is_not_cleared_by_a_run_that_began_before_its_time(machine, app):
    line = machine.spawn("exec", "--name", "dump", "--expect", "@yearly", "sh", "-c", until("go"))
    wait_for(lambda: machine.state.joinpath("runs/1/pulse.json").exists())
    machine.rows("UPDATE jobs SET due_at = 1, late_at = 2")
    await Surveyor().step(app.store, app.watched)
    machine.touch("go")
    line.wait()
    assert [each.kind for each in await problems.still_open(app.store.read)] == ["late"]


async def test_a_job_stays_shrunk_when_its_whole_passes_are_pruned(machine, app):
    machine.action("dump", "head -c $(cat size) /dev/zero > out", "proof.files = ['out']")
    for size in [9000] * 5 + [20]:
        (machine.home / "size").write_text(str(size))
        await finish(app, "dump")
    async with app.store.write() as tx:
        await pruning.forget_runs(tx, [1, 2, 3, 4, 5])
    await finish(app, "dump")
    assert await listed(app) == [("shrunk", "dump")]


async def test_a_dismissed_failure_stays_so_when_its_action_gets_a_schedule(machine, app):
    machine.action("job", "exit 3")
    await finish(app, "job")
    assert machine.run("dismiss", "job").returncode == 0
    machine.configure()
    machine.action("job", "exit 3", YEARLY)
    assert machine.problems() == []


def test_a_check_of_one_run_knows_that_it_is_stuck(machine):
    machine.action("job", until("go"), "quiet_after = 1\nheartbeat = 0.2")
    machine.run("run", "job")
    wait_for(machine.problems)
    assert machine.run("check", "--id", "job-1").stdout.startswith("⚠️")


@pytest.mark.parametrize("how", ["dismiss", "serve"])
def test_what_an_exec_line_could_not_read_can_end_without_that_line(machine, how):
    machine.configure("[defaults]\nenv_file = 'nope.env'")
    machine.run("exec", "true")
    machine.configure()
    assert machine.problems() == [("fault", faults.SETTINGS)]
    machine.serve() if how == "serve" else machine.run("dismiss", faults.SETTINGS)
    wait_for(lambda: not machine.problems())
