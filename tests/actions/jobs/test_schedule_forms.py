"""Lists, `@reboot`, `catch_up` and `schedule_choices`. The time is an argument."""

from datetime import UTC, datetime

import pytest

from actions.base import clock
from actions.base.durations import DAY, HOUR
from actions.health import pauses
from actions.jobs import schedules
from bot.settings import loading
from tests.actions.jobs.test_schedules import all_ended, late
from tests.rig.machine import until, wait_for

TWO_AM = datetime(2031, 1, 10, 2, tzinfo=UTC).timestamp()


@pytest.fixture
def at(machine, app):
    """Take one step by the settings as they are, and return how many runs there have been."""
    machine.configure(top="timezone = 'UTC'")

    async def step(now):
        app.adopt(loading.load(machine.file))
        await schedules.step(app.runner, app.settings.catalogue, app.settings.schedules, now)
        return len(await all_ended(app))

    return step


@pytest.fixture
def reboot(monkeypatch):
    return lambda name: monkeypatch.setattr(clock, "_boot", lambda: name)


async def pause(app, start, end):
    async with app.store.write() as tx:
        await pauses.put(tx, ["job"], start, end)


async def test_each_time_of_a_list_comes_and_a_shared_one_once(machine, app, at):
    machine.action("job", "true", "schedule = ['0 4 * * *', '0 2,4 * * *', '0 3 * * *']")
    assert [await at(TWO_AM + hours * HOUR) for hours in (-1, 0, 1, 2, 3)] == [0, 1, 2, 3, 3]
    assert await late(app, TWO_AM + 3 * HOUR, ran_at=TWO_AM + 2 * HOUR) == []


async def test_reboot_runs_once_in_each_boot_and_a_new_one_waits(machine, at, reboot):
    machine.action("job", "true", "schedule = '@reboot'")
    assert [await at(TWO_AM), await at(TWO_AM + DAY)] == [1, 1]
    machine.action("new", "true", "schedule = ' @REBOOT'")
    assert await at(TWO_AM + DAY) == 1
    reboot("second")
    assert [await at(TWO_AM + DAY), await at(TWO_AM + 2 * DAY)] == [3, 3]


async def test_a_step_that_is_repeated_after_a_crash_starts_nothing_twice(machine, at):
    machine.action("boot", "true", "schedule = '@reboot'")
    machine.action("job", "true", "schedule = '0 2 * * *'\ncatch_up = true")
    await at(TWO_AM - HOUR)
    [(before,)] = machine.rows("SELECT value FROM marks WHERE kind = 'next'")
    assert await at(TWO_AM + DAY + HOUR) == 2
    machine.rows("DELETE FROM marks WHERE kind = 'booted'")
    machine.rows("UPDATE marks SET value = ? WHERE kind = 'next'", before)
    assert await at(TWO_AM + DAY + 2 * HOUR) == 2


@pytest.mark.parametrize("back_after", [2 * DAY, 2 * DAY + HOUR])
async def test_missed_times_are_caught_up_by_one_run_and_are_not_late(machine, app, at, back_after):
    machine.action("job", "true", "schedule = '0 2 * * *'\ncatch_up = true")
    times = (-HOUR, back_after, back_after + HOUR, 3 * DAY)
    assert [await at(TWO_AM + time) for time in times] == [0, 1, 1, 2]
    assert await late(app, TWO_AM + 3 * DAY + HOUR, ran_at=TWO_AM + 3 * DAY) == []


async def test_a_boot_and_a_missed_time_make_one_run(machine, app, at, reboot):
    machine.action("job", "true", "schedule = ['@reboot', '0 2 * * *']\ncatch_up = true")
    await at(TWO_AM - HOUR)
    reboot("second")
    assert [await at(TWO_AM + HOUR), await at(TWO_AM + 2 * HOUR)] == [2, 2]
    assert await late(app, TWO_AM + 2 * HOUR, ran_at=TWO_AM + HOUR) == []


async def test_what_was_paused_is_not_made_up_for(machine, app, at):
    machine.action("job", "true", "schedule = ['@reboot', '0 2 * * *']\ncatch_up = true")
    await pause(app, TWO_AM - DAY, TWO_AM + HOUR)
    assert [await at(TWO_AM - HOUR), await at(TWO_AM + 2 * HOUR)] == [0, 0]


def test_at_boot_all_wait_for_a_place_and_a_restart_runs_none_again(machine):
    machine.configure(top="max_running = 1")
    for name in "ab":
        machine.action(name, until("go"), "schedule = '@reboot'")
    service = machine.serve()
    wait_for(lambda: len(machine.run_ids()) == 2)
    machine.touch("go")
    assert machine.ended("b-2")["state"] == "completed"
    service.kill()
    service.wait()
    machine.serve()
    machine.ask("/status", "next run: a at boot")
    assert "a: at each boot" in machine.run("doctor").stdout
    assert [job["next_at"] for job in machine.json("jobs")["jobs"]] == [None, None]
    assert machine.run_ids() == ["a-1", "b-2"]


def test_all_choices_take_turns_past_a_failure_and_the_wait_limit(machine):
    keys = """
        schedule = ['@reboot', '@yearly']
        schedule_choices = 'all'
        choices = { what = ['db', 'web'], to = ['a', 'b'] }
        overlap = true
        wait_limit = 0.1
    """
    script = "echo {what}{to} >> seen; sleep 0.3; echo end >> seen; [ {what}{to} != dbb ]"
    machine.action("job", script, keys)
    machine.serve()
    wait_for(lambda: len(machine.run_ids()) == 4)
    machine.ended("job-4")
    assert (machine.home / "seen").read_text() == "dba\nend\ndbb\nend\nweba\nend\nwebb\nend\n"
    jobs = machine.json("jobs")["jobs"]
    assert [job["health"] for job in jobs] == ["failing", "ok", "ok", "ok"]
    assert all(job["next_at"] for job in jobs)


@pytest.mark.parametrize(("back", "runs"), [(DAY, 2), (HOUR, 2), (5, 1)])
async def test_an_hourly_schedule_goes_on_when_the_clock_is_set_back(machine, app, at, back, runs):
    machine.action("job", "true", "schedule = '@hourly'")
    for now in (TWO_AM - 1, TWO_AM, TWO_AM - back, TWO_AM - 1):
        await at(now)
    assert await at(TWO_AM) == runs
