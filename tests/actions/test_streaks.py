from actions.clock import DAY
from tests.rig.machine import until, wait_for
from tests.rig.running import ended, finish, start


def alerts(machine):
    return machine.rows("SELECT run, revision FROM outbox WHERE kind = 'failure' ORDER BY id")


async def test_a_streak_is_one_edited_alert_a_new_one_for_a_new_reason_and_one_recovery(
    machine, app
):
    machine.action("job", "exit $(cat status)")
    machine.api.flood_control = False
    machine.serve()

    async def exits(status):
        (machine.home / "status").write_text(str(status))
        await finish(app, "job", origin="schedule")

    await exits(3)
    first = machine.api.wait_message("job-1 failed: exit 3")
    await exits(3)
    await exits(3)
    assert machine.api.wait_message("3 failures in a row", "latest job-3") is first
    await exits(4)
    machine.api.wait_message("job-4 failed: exit 4", "4 failures in a row")
    await exits(0)
    await exits(0)
    machine.api.wait_message("job-5 recovered after 4 failures")
    machine.drain()
    assert len(machine.api.messages) == 3


async def test_a_streak_reminds_once_a_day(machine, app):
    machine.action("job", "exit 3")
    await finish(app, "job", origin="schedule")
    machine.rows("UPDATE streaks SET alerted_at = alerted_at - ?", DAY)
    for _ in range(2):
        await finish(app, "job", origin="schedule")
    assert alerts(machine) == [(1, 1), (2, 2)]


async def test_a_failure_that_someone_asked_for_always_has_its_own_alert(machine, app):
    machine.action("job", "exit 3")
    for origin in ("schedule", "chat", "terminal"):
        await finish(app, "job", origin=origin)
    assert alerts(machine) == [(1, 1), (2, 1), (3, 1)]


async def test_runs_that_fail_side_by_side_are_no_streak(machine, app):
    machine.action("job", f"{until('go')}; exit 3", "overlap = true")
    both = [await start(app, "job", origin="schedule") for _ in range(2)]
    machine.touch("go")
    for run in both:
        await ended(app, run)
    assert alerts(machine) == [(1, 1), (2, 1)]


def test_a_cron_line_wrapped_in_exec_is_known_by_its_command(machine):
    line = ("exec", "--", "test", "-e", "mended")
    assert [machine.run(*line).returncode for _ in range(2)] == [1, 1]
    machine.run("exec", "--", "false")
    machine.touch("mended")
    done = machine.run(*line)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert alerts(machine) == [(1, 2), (3, 1)]
    wait_for(lambda: machine.rows("SELECT run FROM outbox WHERE kind = 'recovered'") == [(4,)])
