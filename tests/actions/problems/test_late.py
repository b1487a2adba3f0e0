"""A due time with no run is a problem, whatever kept it from running, unless all is as usual."""

import time

import pytest

from actions.base.durations import HOUR, MINUTE
from actions.jobs import schedules
from bot.settings import loading
from tests.actions.jobs.test_schedules import all_ended
from tests.rig.history import remember
from tests.rig.machine import until, wait_for
from tests.rig.metrics import printed
from tests.rig.running import problems_at
from tests.rig.views import PUSH, labels, make_due, shown_everywhere, shown_nowhere, stop

EACH_SECOND = "schedule = '* * * * * *'\ngrace = 1\ntimeout = 'never'"
RARELY = "schedule = '0 0 29 2 *'"
AT_THE_LIMIT = "limit of 1 running at once"
HANGS_ONCE = f"mkdir hung || exit 0; {until('never')}"


def miss_a_time(machine, ago=HOUR):
    stop(machine, machine.serve())
    make_due(machine, "job", round(time.time()) - ago)


@pytest.mark.parametrize(
    ("script", "keys", "why", "in_its_way"),
    [
        (HANGS_ONCE, "", "job-1 is still running", "job-1"),
        (
            f"mkdir tried && exit 1; {HANGS_ONCE}",
            "retries = 1\nretry_delay = 0.1",
            "job-2 is still running",
            "job-2",
        ),
        ("true", "lock = 'repo'", "job-2 waits for lock repo, after hog-1", "hog-1"),
    ],
    ids=["its run", "its retry", "its lock's holder"],
)
def test_a_hang_makes_it_late_once_and_the_alert_stops_the_run_in_the_way(
    machine, api, script, keys, why, in_its_way
):
    machine.configure(PUSH)
    machine.action("job", script, f"{EACH_SECOND}\n{keys}")
    if "lock" in keys:
        machine.action("hog", until("never"), keys)
        machine.run("run", "hog")
    service = machine.serve()
    alert = api.wait_message(f"⏰ job is late: {why}", "It was due at")
    assert (alert.silent, labels(alert)) == (False, [f"Stop {in_its_way}", "Mute 1 h"])
    assert not shown_everywhere(machine, service, "late", "job", why).silent
    assert api.matching("is late") == [alert]

    machine.tap(alert, "Stop", f"{in_its_way} cancelled")
    all_clear = api.wait_message("✅", "has come again, and passed", "It was late from")
    assert "has no result yet" not in all_clear.text


def test_times_that_max_running_refuses_make_it_late_until_one_runs(machine, api):
    machine.configure(PUSH, top="max_running = 1")
    machine.action("job", "true", EACH_SECOND)
    machine.run("exec", "--detach", "--", "sh", "-c", until("go"))
    service = machine.serve()
    alert = api.wait_message("⏰ job is late", AT_THE_LIMIT)
    assert not shown_everywhere(machine, service, "late", "job", AT_THE_LIMIT).silent
    assert api.matching("is late") == [alert]
    machine.touch("go")
    api.wait_message("✅ job-2 has come again, and passed")


@pytest.mark.parametrize(("status", "how"), [(0, "passed"), (75, "had nothing to do")])
def test_a_time_that_downtime_missed_is_late_until_run_now_has_a_result(machine, api, status, how):
    machine.configure(PUSH)
    machine.action("job", f"exit {status}", f"{RARELY}\ngrace = 1\nskip_exit_codes = [75]")
    miss_a_time(machine)
    assert machine.problems() == [("late", "job")]  # Though no service has recorded it.
    assert printed(machine)["job_healthy job"] == 0

    service = machine.serve()
    alert = api.wait_message("⏰ job is late: runvigil was down")
    assert (alert.silent, labels(alert)) == (False, ["Run now", "Mute 1 h"])
    assert not shown_everywhere(machine, service, "late", "job", "runvigil was down").silent
    api.press(alert, "Run now")
    api.wait_message(f"✅ job-1 has come again, and {how}", "runvigil was down")
    shown_nowhere(machine, "job")
    assert api.matching("is late") == [alert]


def test_after_downtime_it_is_shown_at_once_and_its_alert_waits_its_grace(machine, api):
    machine.action("job", "true", RARELY)
    miss_a_time(machine)
    machine.serve()
    wait_for(lambda: machine.rows("SELECT 1 FROM problems"))
    status = machine.ask("/status", "1 late", "job late: runvigil was down")
    machine.drain()
    assert api.messages == [status]


def test_a_job_that_catches_up_by_itself_never_rings(machine, api):
    machine.action("job", until("go"), f"{RARELY}\ncatch_up = true")
    miss_a_time(machine)
    machine.serve()
    wait_for(machine.workers)
    machine.drain()
    machine.touch("go")
    assert machine.ended("job-1")["state"] == "completed"
    machine.drain()
    assert api.messages == []
    shown_nowhere(machine, "job")


@pytest.mark.parametrize("excuse", ["its usual length", "a pause"])
async def test_a_run_in_the_way_makes_nothing_late_with_an_excuse(machine, api, app, excuse):
    for name in ("job", "control"):
        machine.action(name, until("never"), EACH_SECOND)
    if excuse == "a pause":
        machine.run("pause", "job")
    else:
        await remember(app.store, "job", "PPP", [HOUR] * 3)
    for name in ("job", "control"):
        machine.run("run", name)
    service = machine.serve()
    alert = api.wait_message("control is late")
    stop(machine, service)
    assert (api.matching("late"), machine.problems()) == ([alert], [("late", "control")])

    app.adopt(loading.load(machine.file))
    later = {each.name for each in await problems_at(app, time.time() + 3 * HOUR)}
    assert later == ({"control"} if excuse == "a pause" else {"control", "job"})


async def test_a_time_whose_run_skips_is_not_late(machine, app):
    machine.action("job", "exit 75", "schedule = '* * * * *'\nskip_exit_codes = [75]")
    app.adopt(loading.load(machine.file))
    step, now = (app.runner, app.settings.catalogue, app.settings.schedules), time.time()
    await schedules.step(*step, now - MINUTE)
    await schedules.step(*step, now)
    [run] = await all_ended(app)
    assert run.was_skipped
    next_time = app.settings.schedules["job"].after(now)
    assert await problems_at(app, next_time + 5 * MINUTE - 0.001) == []


def test_a_mute_that_ends_while_a_late_line_runs_claims_nothing(machine, api):
    def comes(times, *options):
        line = "--name", "sync", "--expect", times, "--grace", "0.5", *options
        assert machine.run("exec", *line, "--", "sh", "-c", until("go")).returncode == 0

    machine.configure(PUSH)
    machine.touch("go")
    comes("* * * * * *")
    service = machine.serve()
    alert = api.wait_message("⏰ sync is late", "Check its crontab line")
    assert labels(alert) == ["Mute 1 h"]
    machine.tap(alert, "Mute 1 h", "sync")
    (machine.home / "go").unlink()
    comes("@yearly", "--detach")
    api.wait_message("sync is late: exec-2 has no result yet")
    machine.ask("/unmute sync", "sync")
    shown_everywhere(machine, service, "late", "sync", "exec-2 has no result yet")
    assert (api.matching("is late"), api.matching("✅")) == ([alert], [])

    machine.touch("go")
    api.wait_message("✅ sync: exec-2 has come again, and passed")
    shown_nowhere(machine, "sync")


def test_a_refused_cron_line_is_late_at_once_unless_it_has_a_grace(machine, api):
    machine.configure(PUSH, top="max_running = 1")
    machine.run("exec", "--detach", "--", "sh", "-c", until("go"))
    service = machine.serve()
    assert machine.run("exec", "--name", "patient", "--expect", "@yearly", "true").returncode == 2
    assert machine.run("exec", "--name", "sync", "true").returncode == 2
    alert = api.wait_message("⏰ sync is late", AT_THE_LIMIT)
    shown_everywhere(machine, service, "late", "sync", AT_THE_LIMIT)
    assert api.matching("is late") == [alert]

    machine.touch("go")
    machine.ended("exec-1")
    assert machine.run("exec", "--name", "sync", "true").returncode == 0
    api.wait_message("✅ sync: exec-2 has come again, and passed")
    shown_nowhere(machine, "sync")
