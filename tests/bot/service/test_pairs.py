"""Two features that share a run, where no test of either has them meet."""

import pytest

from actions.base import clock
from actions.base.durations import DAY, HOUR
from actions.runs import retention
from tests.actions.jobs.test_pauses import YEARLY, pause, unpause
from tests.actions.runs.test_retention import prune_all
from tests.rig.backups import SAVED
from tests.rig.machine import until, wait_for
from tests.rig.running import ended, finish, latest, pending_kinds, retried, start

PATIENT = "timeout = 'never'\nstale_after = '9d'"


def backup(machine, keys="", work="true", clean_up="echo $WHO $RUNVIGIL_OUTCOME >> tidied"):
    machine.configure(f"[actions.backup]\nsteps = ['work']\nalways = ['tidy']\n{keys}")
    machine.action("work", f"touch begun; {until('go')}; {work}")
    machine.action("tidy", clean_up, "env.WHO = 'old'")


async def under_way(machine, app, origin="terminal"):
    run = await start(app, "backup", origin=origin)
    wait_for((machine.home / "begun").exists)
    return run


def tidied(machine):
    return (machine.home / "tidied").read_text().splitlines()


async def test_each_attempt_of_a_pipeline_has_its_clean_up(machine, app):
    backup(machine, "retries = 1\nretry_delay = 0.1", work="test -e tidied")
    machine.touch("go")
    assert (await finish(app, "backup")).state == "completed"
    assert tidied(machine) == ["old failed", "old completed"]
    assert await pending_kinds(app) == []


async def test_a_pause_holds_no_step_and_no_clean_up_of_a_run_under_way(machine, app):
    backup(machine, YEARLY)
    machine.file.write_text(f"{machine.file.read_text()}{YEARLY}\n")  # The clean-up's own.
    run = await under_way(machine, app, "schedule")
    await pause(app)
    machine.touch("go")
    assert (await ended(app, run)).state == "completed"
    assert tidied(machine) == ["old completed"]


async def test_a_clean_up_runs_as_it_was_though_the_settings_have_lost_it(machine, app):
    backup(machine)
    run = await under_way(machine, app)
    machine.configure()
    await app.reload()
    machine.touch("go")
    assert (await ended(app, run)).state == "completed"
    assert tidied(machine) == ["old completed"]


async def test_a_pipeline_whose_clean_up_has_changed_begins_nothing(machine, app):
    def configure(variable):
        backup(machine, "lock = 'db'")
        machine.action("hog", until("free"), "lock = 'db'")
        machine.file.write_text(machine.file.read_text().replace("WHO", variable))

    configure("WHO")
    await start(app, "hog")
    waiting = await start(app, "backup")
    configure("NAME")
    machine.touch("free")
    assert "its settings changed" in (await ended(app, waiting)).failure_reason
    assert machine.run_ids() == ["hog-1", "backup-2"]
    assert await pending_kinds(app) == ["failing"]


@pytest.mark.parametrize("jump", [DAY, -DAY])
async def test_a_clock_that_is_set_cuts_no_clean_up_short(machine, app, move_clock, jump):
    backup(machine, "timeout = '1h'", clean_up=f"touch tidying; {until('done')}")
    machine.touch("go")
    run = await start(app, "backup")
    wait_for((machine.home / "tidying").exists)
    move_clock(at=jump)
    assert (await latest(app, run)).state == "started"
    machine.touch("done")
    assert (await ended(app, run)).state == "completed"
    assert await pending_kinds(app) == []


async def test_pruning_leaves_a_pause_and_the_runs_that_wait(machine, app, move_clock):
    keys = f"{YEARLY}\nretries = 1\nretry_delay = '1m'\n{PATIENT}"
    machine.action("job", "test -e go", keys)
    retry = await retried(app, await start(app, "job", origin="schedule"))
    await pause(app)
    await prune_all(app)
    move_clock(at=HOUR, tick=HOUR)
    assert (await latest(app, retry)).waiting_for == "the end of its pause"
    machine.touch("go")
    await unpause(app)
    assert (await ended(app, retry)).state == "completed"


def test_a_keep_that_is_shortened_by_a_reload_spares_what_is_open(machine):
    backup(machine, "lock = 'db'")
    machine.action("next", "true", "lock = 'db'")
    machine.serve()
    for verb in (("exec", "--", "true"), ("run", "backup"), ("run", "next")):
        machine.run(*verb)
    wait_for((machine.home / "begun").exists)
    machine.file.write_text(f"keep = '0.2s'\n{machine.file.read_text()}")
    wait_for(lambda: "exec-1" not in machine.run_ids())
    assert sorted(machine.rows("SELECT action FROM runs")) == [("backup",), ("next",), ("work",)]
    machine.touch("go")
    wait_for(lambda: machine.run_ids() == [])
    machine.drain()
    assert (tidied(machine), machine.api.matching("❌")) == (["old completed"], [])


def test_a_reload_is_taken_in_and_keeps_the_pause_when_the_clock_is_set_back(
    machine, serve_here, move_clock
):
    machine.action("job", "true", "schedule = '* * * * * *'")
    machine.run("pause", "job")
    serve_here()
    move_clock(at=-DAY)
    machine.action("witness", "true", "schedule = '* * * * * *'")
    wait_for(lambda: len(machine.run_ids()) > 1)
    assert machine.rows("SELECT DISTINCT action FROM runs") == [("witness",)]


def test_a_clock_that_leaps_ahead_does_not_prune_the_history(machine, serve_here, move_clock):
    machine.action("brief", "true", "keep = '0.1s'")
    machine.run("exec", "--", "true")
    serve_here()
    move_clock(at=400 * DAY)
    machine.run("run", "brief", "--wait")
    wait_for(lambda: not (machine.state / "runs/2").exists())
    assert machine.run_ids() == ["exec-1", "brief-2"]


def test_pruning_makes_up_for_a_nights_sleep_and_follows_a_clock_that_is_put_right():
    def after(last, at, tick):
        return retention.trusted_time(last, clock.Moment(at, tick, "boot"))

    evening = clock.Moment(0, 0, "boot")
    assert after(evening, 9 * HOUR, HOUR).at == 9 * HOUR
    leapt = after(evening, 400 * DAY, HOUR)
    assert leapt.at == DAY
    assert after(leapt, 2 * HOUR, 2 * HOUR).at == 2 * HOUR


def test_a_copy_from_before_a_renaming_follows_it(machine):
    machine.action("dump", "false", YEARLY)
    machine.run("run", "dump", "--wait")
    SAVED.take(machine)
    machine.file.write_text(machine.file.read_text().replace("actions.dump", "actions.backup"))
    machine.run("pause", "backup")
    SAVED.put_back(machine)
    [job] = machine.json("jobs")["jobs"]
    assert (job["name"], job["health"], job["paused"]) == ("backup", "failing", True)


def test_a_clean_up_that_was_still_to_come_in_a_copy_is_not_repeated(machine):
    backup(machine)
    machine.run("run", "backup")
    wait_for((machine.home / "begun").exists)
    SAVED.take(machine)
    machine.touch("go")
    machine.ended("backup-1")
    wait_for(lambda: not machine.keepers())
    SAVED.put_back(machine)
    machine.serve()
    machine.api.wait_message("restored", "backup-1")
    assert machine.run("self-test").returncode == 0
    machine.drain()
    assert (tidied(machine), machine.api.matching("❌")) == (["old completed"], [])


def test_the_id_of_a_run_that_was_pruned_since_the_copy_does_not_come_again(machine):
    machine.configure(top="keep = '0.1s'")
    machine.action("job", "true")
    SAVED.take(machine)
    assert machine.json("run", "job", "--wait")["run_id"] == "job-1"
    service = machine.serve()
    wait_for(lambda: machine.run_ids() == [])
    service.terminate()
    service.wait()
    SAVED.put_back(machine)
    assert machine.json("run", "job", "--wait")["run_id"] == "job-2"


@pytest.mark.parametrize("jump", [DAY, -DAY])
def test_a_copy_is_known_whatever_the_clock_says(machine, serve_here, move_clock, jump):
    machine.action("job", "echo tried >> tries; false", "retries = 1\nretry_delay = '1h'")
    machine.run("run", "job")
    wait_for(lambda: machine.run("status") and len(machine.run_ids()) == 2)
    SAVED.take(machine)
    SAVED.put_back(machine)
    move_clock(at=jump, tick=2 * HOUR)
    serve_here()
    machine.api.wait_message("restored", "will not start: job-2")
    assert (machine.home / "tries").read_text() == "tried\n"


def test_commands_are_heard_when_the_clock_is_put_right_after_a_restore(
    machine, serve_here, move_clock
):
    machine.action("job", "true")
    SAVED.take(machine)
    SAVED.put_back(machine)
    move_clock(at=DAY)
    serve_here()
    machine.api.wait_message("restored")
    move_clock()
    machine.ask("/run job", "job-1")
