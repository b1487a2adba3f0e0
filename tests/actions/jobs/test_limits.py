"""No schedule starves another job, and the limit of the queue holds for every origin."""

import pytest

from actions.base import clock
from actions.base.durations import DAY, HOUR, MINUTE
from actions.base.refusal import Refusal
from actions.catalogue.launch import Request
from actions.jobs import schedules
from actions.runs import admission
from actions.runs.queueing import Queueing
from bot.settings import loading
from store import queue, runs
from store.database import Reader
from tests.actions.jobs.test_schedule_forms import TWO_AM
from tests.actions.jobs.test_schedules import all_begun, all_ended, late
from tests.rig.machine import until, wait_for
from tests.rig.records import a_run
from tests.rig.running import ended, finish, pending_kinds, start

NIGHTLY = "schedule = '0 2 * * *'"


@pytest.fixture
def at(machine, app):
    async def step(now):
        app.adopt(loading.load(machine.file))
        await schedules.step(app.runner, app.settings.catalogue, app.settings.schedules, now)
        await app.runner.finish()

    machine.configure(top="timezone = 'UTC'\nmax_running = 8")
    return step


@pytest.fixture
def small_queue(monkeypatch):
    monkeypatch.setattr(admission, "MOST_WAITING", 10)
    monkeypatch.setattr(admission, "MOST_WAITING_UNASKED", 9)


@pytest.fixture
async def full_queue(machine, app, small_queue):
    """Of all but the room for people."""
    machine.action("hog", until("go"), "lock = 'repo'\noverlap = true")
    for _ in range(10):
        await start(app, "hog")


async def test_a_schedule_that_hangs_holds_a_quarter_of_the_places(machine, app, at):
    machine.action("hangs", until("go"), "schedule = '* * * * *'\noverlap = true")
    machine.action("other", "true")
    for minute in range(12):
        await at(TWO_AM + minute * MINUTE)
    waits = machine.rows("SELECT waiting_for FROM runs")
    assert waits == [(None,), (None,), (admission.ITS_SHARE,)]
    await all_begun(app)
    [(_, why)] = await late(app, TWO_AM + 20 * MINUTE)
    assert why == "hangs-1 is still running"
    assert (await finish(app, "other")).state == "completed"
    machine.touch("go")
    assert [run.state for run in await all_ended(app)] == ["completed"] * 4


def test_so_does_a_cron_line(machine):
    machine.configure(top="max_running = 8")
    line = "exec", "--name", "sync", "--detach", "--", "sh", "-c", until("go")
    assert [machine.run(*line).returncode for _ in range(2)] == [0, 0]
    refused = machine.run(*line)
    assert (refused.returncode, "quarter of max_running" in refused.stderr) == (2, True)
    assert machine.problems() == [("late", "sync")]
    assert machine.run("exec", "--", "true").returncode == 0


async def test_rounds_leave_room_in_the_queue_and_lose_no_run(machine, app, at, small_queue):
    keys = f"{NIGHTLY}\nschedule_choices = 'all'\nchoices.n = ['1', '2', '3', '4', '5']"
    for name in "abc":
        machine.action(name, f"{until('go')}; echo {name}{{n}} >> ran", keys)
    await at(TWO_AM - HOUR)
    await at(TWO_AM)
    assert await queue.length(app.store.read) == 3
    machine.touch("go")
    for second in range(1, 5):
        await all_ended(app)
        await at(TWO_AM + second)
    await all_ended(app)
    ran = (machine.home / "ran").read_text().split()
    assert sorted(ran, key=lambda each: each[0]) == [f"{a}{n}" for a in "abc" for n in "12345"]
    assert await late(app, TWO_AM + HOUR, ran_at=TWO_AM + 4) == []


async def test_a_catch_up_stays_owed_until_the_queue_has_room(machine, app, at, full_queue):
    machine.action("job", "true", f"{NIGHTLY}\ncatch_up = true\nlock = 'repo'")
    await at(TWO_AM - HOUR)
    await at(TWO_AM + HOUR)
    assert await queue.length(app.store.read) == 9
    assert (await start(app, "hog")).waiting_for  # A person still finds room.
    with pytest.raises(Refusal, match="limit of 10 runs waiting"):
        await start(app, "hog")
    machine.touch("go")
    await all_ended(app)
    for _ in range(2):
        await at(TWO_AM + 2 * HOUR)
    assert [run.state for run in await all_ended(app) if run.action == "job"] == ["completed"]


async def test_a_step_that_is_out_of_time_leaves_only_what_can_wait(machine, app, at, monkeypatch):
    machine.action("late", "true", "schedule = '0 1 * * *'\ncatch_up = true")
    machine.action("due", "true", NIGHTLY)
    await at(TWO_AM - 2 * HOUR)
    with monkeypatch.context() as patch:
        patch.setattr(schedules, "TIME_FOR_WHAT_CAN_WAIT", -1)
        await at(TWO_AM)
    await at(TWO_AM + 2)
    assert machine.run_ids() == ["due-1", "late-2"]


async def test_a_failure_with_no_room_for_its_retry_is_told(machine, app, full_queue):
    machine.action("job", "false", "retries = 3")
    assert (await finish(app, "job")).attempt == 1
    assert await pending_kinds(app) == ["failing"]


async def test_a_step_waits_outside_a_full_queue(machine, app):
    machine.configure("[actions.line]\nsteps = ['step']")
    machine.action("hog", until("go"), "lock = 'repo'")
    machine.action("step", "true", "lock = 'repo'")
    hog = await start(app, "hog")
    behind_a_long_run = {"waiting_for": "another", "behind": 10**6, "boot": hog.boot}
    async with app.store.write() as tx:
        for number in range(2, 902):
            await runs.add(tx, a_run(number, **behind_a_long_run))
    line = await start(app, "line")
    wait_for(lambda: machine.rows("SELECT 1 FROM runs WHERE details LIKE '%step 1 of 1%'"))
    machine.run("status")
    assert await queue.length(app.store.read) == 900
    machine.touch("go")
    assert (await ended(app, line)).state == "completed"


async def test_a_launch_is_let_go_when_its_run_has_left_the_queue(machine, app):
    machine.action("hog", until("go"), "lock = 'repo'")
    machine.action("nudge", "true", "lock = 'repo'\noverlap = true")
    await start(app, "hog")
    launch = app.settings.catalogue.launch("nudge")
    requests = [Request("ledger", key, queues=True) for key in "ab"]
    kept, cancelled = [(await app.runner.start(launch, each)).run for each in requests]
    await app.runner.cancel(cancelled, "a test")
    await app.runner.advance()
    assert [*app.runner.queueing._held] == [kept.number]
    machine.touch("go")
    assert (await ended(app, kept)).state == "completed"
    await app.runner.advance()
    assert app.runner.queueing._held == {}


async def test_one_free_place_has_only_the_first_in_line_looked_at(store, monkeypatch):
    async def never_asked(run):
        raise AssertionError

    now = clock.now()
    waits = {"waiting_for": admission.A_FREE_PLACE, "boot": now.boot, "wait_limit": DAY}
    async with store.write() as tx:
        for number in range(1, 901):
            await runs.add(tx, a_run(number, triggered_tick=now.tick, **waits))
    read, rows = [], Reader.rows

    async def counting(*query):
        read.append(len(found := await rows(*query)) or 1)
        return found

    monkeypatch.setattr(Reader, "rows", counting)
    admitted = await Queueing(store, never_asked).admit_the_next(limit=1)
    assert [run.number for run in admitted] == [1]
    assert sum(read) < 100
