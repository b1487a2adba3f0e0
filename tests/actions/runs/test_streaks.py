import re

from actions.base.clock import DAY
from tests.rig.machine import until
from tests.rig.running import ended, finish, start


def alerts(machine):
    return machine.rows("SELECT run, revision FROM outbox WHERE kind = 'failure' ORDER BY id")


async def test_a_streak_is_one_edited_alert_a_new_one_for_a_new_reason_and_one_recovery(
    machine, app
):
    machine.action("job", "echo from $RUNVIGIL_RUN_ID; exit $(cat status)", "share_output = 'tail'")
    machine.api.flood_control = False
    machine.serve()

    async def exits(status):
        (machine.home / "status").write_text(str(status))
        await finish(app, "job", origin="schedule")

    await exits(3)
    first = machine.api.wait_message("job-1 failed: exit 3")
    await exits(3)
    await exits(3)
    assert machine.api.wait_message("3 failures in a row", "latest job-3", "from job-3") is first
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
    line = ("exec", "--", "test", "-e", "fixed")
    assert [machine.run(*line).returncode for _ in range(2)] == [1, 1]
    machine.run("exec", "--", "false")
    machine.touch("fixed")
    done = machine.run(*line)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert alerts(machine) == [(1, 2), (3, 1)]
    assert re.search(r"exec-3 failed .* · false · exit 1", machine.run("status").stdout)
    machine.api.flood_control = False
    machine.serve()
    assert machine.api.wait_message("exec-4 recovered after 2 failures").text.endswith(" · test")


async def test_streaks_that_began_in_a_digest_do_not_ring_again(machine, app):
    names = [f"job{n}" for n in range(4)]
    for name in names:
        machine.action(name, "exit 3")
        await finish(app, name, origin="schedule")
    machine.serve()
    digest = machine.api.wait_message("4 runs failed")
    for name in names:
        await finish(app, name, origin="schedule")
    machine.drain()
    assert [message for message in machine.api.messages if not message.silent] == [digest]
    assert len(machine.api.matching("2 failures in a row")) == 4
