"""The time is an argument, so days pass here in a moment. The runs are real."""

import time
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from actions.base.durations import DAY, HOUR, MINUTE
from actions.health import pauses
from actions.jobs import schedules, timetable
from actions.jobs.timetable import Rule
from bot.settings import loading
from store import marks, problems, runs
from tests.rig.machine import until, wait_for
from tests.rig.running import deliver, ended, finish, latest, owed, pending_kinds, problems_at

BERLIN = ZoneInfo("Europe/Berlin")
TWO_AM = datetime(2031, 1, 10, 2, tzinfo=BERLIN).timestamp()


@pytest.fixture
async def at(machine, app, move_clock):
    """Take one step at a given time, for a job that is due at 02:00 in Berlin."""
    machine.configure(top="timezone = 'Europe/Berlin'\nmax_running = 1")
    keys = "schedule = '0 2 * * *'\nchoices.target = ['db', 'uploads']"
    machine.action("job", f"[ ! -e slow ] || {until('go')}", keys)
    app.adopt(loading.load(machine.file))

    async def step(now, **more_rules):
        move_clock(at=now - time.time())
        rules = app.settings.schedules | more_rules
        return await schedules.step(app.runner, app.settings.catalogue, rules, now)

    await step(TWO_AM - HOUR)
    return step


async def late(app, now, ran_at=None):
    """Of each job that is late then, the time that it is owed and what kept it from running."""
    if ran_at:  # Keepers do not share the test's clock.
        async with app.store.write() as tx:
            await tx.change("UPDATE jobs SET covered_at = ? WHERE covered_at", ran_at)
    found = await problems_at(app, now)
    return [(each.facts["due_at"], each.reason) for each in found if each.kind == "late"]


async def all_begun(app):
    """But for those that wait their turn."""
    await app.runner.finish()
    for run in await runs.still_open(app.store.read):
        await latest(app, run)


async def all_ended(app):
    return [await ended(app, run) for run in await runs.after(app.store.read, 0, 100)]


@pytest.mark.parametrize("first_day", ["2031-03-28", "2031-10-24"])
def test_a_daily_0230_comes_once_in_each_daylight_saving_night(first_day):
    rule, start = Rule(BERLIN, "30 2 * * *"), datetime.fromisoformat(f"{first_day}T12:00Z")
    expected, days = rule.after(start.timestamp()), []
    for now in range(int(start.timestamp()), int(start.timestamp()) + 3 * DAY, 5 * MINUTE):
        if expected <= now:
            due = timetable.due(rule, expected, now)
            assert due.missed == []
            days.append(datetime.fromtimestamp(due.now, BERLIN).day - start.day)
        expected = rule.after(now) if expected <= now else min(expected, rule.after(now))
    assert days == [1, 2, 3]


async def test_a_schedule_runs_in_the_owners_zone_with_the_first_choice_and_in_silence(app, at):
    assert await at(TWO_AM - 1) == TWO_AM
    assert await all_ended(app) == []
    assert await at(TWO_AM + 1) == TWO_AM + DAY
    [run] = await all_ended(app)
    assert (run.state, run.choices, run.origin) == ("completed", ["db"], "schedule")
    assert await pending_kinds(app) == []


async def test_three_missed_times_make_one_problem_and_no_run(app, at):
    await at(TWO_AM + 2 * DAY + HOUR)
    await at(TWO_AM + 2 * DAY + 2 * HOUR)
    assert await late(app, TWO_AM + 2 * DAY + 2 * HOUR) == [(TWO_AM, schedules.MISSED)]
    assert await all_ended(app) == []


@pytest.mark.parametrize("days_down", [0, 2])
async def test_a_time_that_ran_is_not_missed_when_its_step_was_cut_short(app, at, days_down):
    before = await marks.of_kind(app.store.read, "next")
    await at(TWO_AM)
    async with app.store.write() as tx:
        await marks.replace_kind(tx, "next", before)
    await all_ended(app)
    assert await late(app, TWO_AM + 10 * MINUTE, ran_at=TWO_AM) == []
    await at(TWO_AM + days_down * DAY + HOUR)
    assert len(await all_ended(app)) == 1
    found = await late(app, TWO_AM + days_down * DAY + HOUR)
    assert found == ([(TWO_AM + DAY, schedules.MISSED)] if days_down else [])


async def test_a_clock_that_is_set_back_does_not_repeat_a_run(app, at):
    for now in (TWO_AM, TWO_AM - HOUR, TWO_AM):
        await at(now)
        await all_ended(app)
    assert len(await all_ended(app)) == 1


async def test_a_clock_that_was_far_ahead_does_not_silence_the_schedule(app, at):
    await at(TWO_AM + 400 * DAY + HOUR)
    assert await at(TWO_AM - HOUR) == TWO_AM


async def test_times_that_overlap_a_run_are_skipped_and_make_one_problem(machine, app, at):
    machine.touch("slow")
    for day in range(3):
        await at(TWO_AM + day * DAY)
        await all_begun(app)
    [(_, why)] = await late(app, TWO_AM + 2 * DAY + HOUR)
    assert why == "job-1 is still running"
    assert machine.run_ids() == ["job-1"]


async def test_a_time_that_a_retry_covers_is_no_news_unless_the_wait_lasts(machine, app, at):
    machine.configure(top="timezone = 'Europe/Berlin'")
    machine.action("job", "exit 1", "schedule = '0 2 * * *'\nretries = 1\nretry_delay = '1h'")
    app.adopt(loading.load(machine.file))
    await at(TWO_AM)
    await app.runner.finish()
    wait_for(lambda: not machine.keepers())
    await at(TWO_AM + DAY)
    assert machine.run_ids() == ["job-1", "job-2"]
    assert await pending_kinds(app) == []
    assert await late(app, TWO_AM + DAY + 4 * MINUTE, ran_at=TWO_AM) == []
    found = await late(app, TWO_AM + DAY + 2 * HOUR)
    assert found == [(TWO_AM + DAY, "job-2 waits for its retry delay")]


async def test_a_job_that_has_rung_does_not_ring_again_for_hanging(machine, app, at):
    machine.configure(top="timezone = 'Europe/Berlin'")
    machine.action("job", f"[ -e slow ] && {until('go')}", "schedule = '0 2 * * *'")
    await finish(app, "job", origin="schedule")
    await deliver(app)
    machine.touch("slow")
    for day in range(2):
        await at(TWO_AM + day * DAY)
        await all_begun(app)
    assert machine.run_ids() == ["job-1", "job-2"]
    async with app.store.write() as tx:
        await problems.save(tx, await problems_at(app, TWO_AM + DAY + HOUR), TWO_AM + DAY + HOUR)
    [edit] = await owed(app.store)
    assert (edit.news.says, [p.kind for p in edit.news.problems]) == ("edit", ["failing", "late"])


async def test_a_time_that_the_limit_refuses_is_late(machine, app, at):
    machine.run("exec", "--detach", "--", "sleep", "600")
    await at(TWO_AM)
    assert await late(app, TWO_AM + 4 * MINUTE) == []
    [(due_at, why)] = await late(app, TWO_AM + 5 * MINUTE)
    assert (due_at, "limit of 1 running" in why) == (TWO_AM, True)


async def pause(app, now, until=pauses.FOREVER):
    async with app.store.write() as tx:
        await pauses.put(tx, ["job"], now, until)


async def test_a_pause_ends_by_itself_and_only_times_outside_it_are_missed(app, at):
    await pause(app, TWO_AM + HOUR, until=TWO_AM + 3 * DAY + HOUR)
    await at(TWO_AM + 4 * DAY + HOUR)  # The service was down all that time.
    assert await late(app, TWO_AM + 4 * DAY + HOUR) == [(TWO_AM, schedules.MISSED)]
    await at(TWO_AM + 5 * DAY)
    assert len(await all_ended(app)) == 1


async def test_a_pause_that_was_ended_with_the_service_down_misses_nothing(app, at):
    await pause(app, TWO_AM - HOUR)
    await pause(app, TWO_AM + 30, until=TWO_AM + 30)
    await at(TWO_AM + 40)
    assert (await all_ended(app), await late(app, TWO_AM + HOUR)) == ([], [])


async def test_a_pause_as_an_upgrade_leaves_it_holds(app, at):
    async with app.store.write() as tx:
        await marks.put(tx, "paused", "job", [[0, None]])
    await at(TWO_AM)
    await at(TWO_AM + 400 * DAY + HOUR)
    assert (await all_ended(app), await late(app, TWO_AM + 401 * DAY)) == ([], [])


async def test_a_paused_schedule_neither_runs_nor_misses(app, at):
    await pause(app, TWO_AM - HOUR)
    await at(TWO_AM)
    await at(TWO_AM + DAY + HOUR)
    await pause(app, TWO_AM + DAY + HOUR, until=TWO_AM + DAY + HOUR)
    assert await late(app, TWO_AM + DAY + 2 * HOUR) == []
    await at(TWO_AM + 2 * DAY)
    assert len(await all_ended(app)) == 1


async def test_pushes_keep_their_time_and_do_not_pile_up(app, at):
    await pause(app, TWO_AM - HOUR)
    push = {schedules.PUSH: Rule(BERLIN, every=HOUR)}
    start = TWO_AM + HOUR
    assert await at(start, **push) == await at(start + MINUTE, **push) == start + HOUR
    assert await pending_kinds(app) == []
    for hours in (10, 11, 12):
        await at(start + hours * HOUR, **push)
    assert await pending_kinds(app) == ["status"]
