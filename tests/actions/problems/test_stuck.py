"""A job whose runs hang has one problem, however many of them do."""

from tests.rig.history import remember
from tests.rig.machine import until, wait_for
from tests.rig.running import ended, start
from tests.rig.views import PUSH, labels, shown_everywhere, shown_nowhere


async def start_one_that_is_soon_slow(machine, app):
    """No run is slow in its first minute, so this one's limit is lowered."""
    run = await start(app, "job", origin="schedule")
    lowered = "UPDATE runs SET slow_after = 0.1 WHERE number = ? AND slow_after RETURNING 1"
    assert machine.rows(lowered, run.number)
    return run


def test_a_run_that_goes_silent_during_a_mute_is_told_when_the_mute_ends(machine, api):
    machine.configure(PUSH)
    machine.action("job", until("never"), "quiet_after = 1")
    service = machine.serve()
    machine.run("mute", "job")
    machine.run("run", "job")
    wait_for(machine.problems)
    push = shown_everywhere(machine, service, "stuck", "job", "job-1 is quiet", is_muted=True)
    assert (push.silent, api.matching("no output for")) == (True, [])

    machine.run("mute", "job", "1s")
    alert = api.wait_message("job-1 is quiet: no output for", "its mute has ended")
    assert (alert.silent, labels(alert)[:2]) == (False, ["Log", "Stop"])
    machine.tap(alert, "Stop", "job-1 cancelled")
    shown_nowhere(machine, "job")
    machine.drain()
    assert api.matching("✅ job") == []


async def test_a_job_that_hangs_to_its_deadline_each_time_rings_once(machine, api, app):
    machine.configure(PUSH)
    machine.action("job", until("never"), "timeout = 2\nheartbeat = 0.2")
    await remember(app.store, "job", "P" * 5, [1] * 5)
    service = machine.serve()
    for _ in range(3):
        await ended(app, await start_one_that_is_soon_slow(machine, app))
    alert = api.wait_message("job-6 failed", "deadline", "3 failures in a row")
    machine.drain()
    assert (api.messages, alert.silent) == ([alert], False)
    shown_everywhere(machine, service, "failing", "job", "deadline", "3 runs")


async def test_ten_slow_runs_that_overlap_ring_once_and_are_cleared_once(machine, api, app):
    machine.configure(PUSH, top="max_running = 40")
    machine.action("job", "until [ -e go ]; do sleep 0.3; done", "overlap = true\nheartbeat = 1")
    await remember(app.store, "job", "P" * 5, [1] * 5)
    service = machine.serve()
    for _ in range(10):
        await start_one_that_is_soon_slow(machine, app)
    wait_for(lambda: len(machine.rows("SELECT 1 FROM runs WHERE concerns LIKE '%slow%'")) == 10)
    alert = api.wait_message("job-6 is slow")
    machine.drain()
    assert api.messages == [alert]
    shown_everywhere(machine, service, "stuck", "job", "job-6 is slow")

    seen = len(api.messages)
    machine.touch("go")
    all_clear = api.wait_message("✅", "has completed", "It was stuck")
    machine.drain()
    assert api.messages[seen:] == [all_clear]
    shown_nowhere(machine, "job")
