"""When runvigil cannot do its job, it says so: once, and once more when it can."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from actions.base import clock
from actions.base.durations import MINUTE
from actions.runs import alarms, freezing, reconciler, retention
from bot.service import alarm, loop
from bot.service.wiring import open_service
from bot.settings import loading
from tests.rig.machine import wait_for

ALARM, ALL_CLEAR = "runvigil cannot do its job", "runvigil works again"
EVERY_SECOND = 'schedule = "* * * * * *"'


@pytest.fixture(autouse=True)
def _no_waiting(monkeypatch):
    monkeypatch.setattr(loop, "backoff", lambda _: 0.05)
    monkeypatch.setattr(alarm, "LOOK_AGAIN", 0.05)


@asynccontextmanager
async def serving(machine):
    stop = asyncio.Event()
    async with open_service(loading.load(machine.file)) as service:
        running = asyncio.create_task(service.run(stop))
        try:
            yield
        finally:
            stop.set()
            await running


@pytest.mark.parametrize(
    ("module", "function", "part"),
    [
        (retention, "prune", "retention"),
        (freezing, "freeze", "schedules"),
        (reconciler, "judge", "judging"),
    ],
)
async def test_any_exception_gives_one_alert_over_restarts_and_one_all_clear(
    machine, api, monkeypatch, module, function, part
):
    machine.action("job", "true", EVERY_SECOND)
    with monkeypatch.context() as bug:
        bug.setattr(module, function, lambda *_: 1 / 0)
        async with serving(machine):
            await asyncio.to_thread(api.wait_message, ALARM, "ZeroDivisionError", part)
        async with serving(machine):
            await asyncio.to_thread(machine.ask, "/status", "broken since", "ZeroDivisionError")
            doctor = await asyncio.to_thread(machine.run, "doctor")
            assert (doctor.returncode, f"fails at {part}" in doctor.stdout) == (1, True)
            assert api.matching(ALL_CLEAR) == []
            bug.undo()
            await asyncio.to_thread(api.wait_message, ALL_CLEAR)
    assert (len(api.matching(ALARM)), len(api.matching(ALL_CLEAR))) == (1, 1)


async def test_a_crash_just_after_an_all_clear_is_recorded_brings_no_second(machine, api):
    machine.run("status")
    left = alarms.Alarm("storage", ["judging"], "The disk is full", clock.now().at, told="yes")
    for _ in range(2):
        alarms.keep(machine.state, left)
        async with serving(machine):
            await asyncio.to_thread(wait_for, lambda: not alarms.raised(machine.state))
            await asyncio.to_thread(machine.drain)
    assert len(api.matching(ALL_CLEAR)) == 1


async def test_times_lost_to_an_incident_are_named_in_its_all_clear(machine, api, monkeypatch):
    def move_the_clock(seconds):
        real = clock.time.time
        monkeypatch.setattr(clock.time, "time", lambda: real() + seconds)

    machine.action("job", "true", 'schedule = "0 * * * *"')
    machine.run("status")
    (machine.state / "runs").touch()
    async with serving(machine):
        await asyncio.to_thread(
            wait_for, lambda: machine.rows("SELECT 1 FROM marks WHERE kind = 'next'")
        )
    [(due,)] = machine.rows("SELECT value ->> 1 FROM marks WHERE kind = 'next'")
    move_the_clock(due + 90 * MINUTE - clock.now().at)
    async with serving(machine):
        await asyncio.to_thread(api.wait_message, ALARM, "runs in the state folder is not a folder")
        (machine.state / "runs").unlink()
        await asyncio.to_thread(api.wait_message, ALL_CLEAR, "job: 2 times")
    assert len(api.messages) == 2


def test_a_cron_line_that_was_not_recorded_is_told_though_all_is_well_again(machine, api):
    machine.run("status")
    (machine.state / "runs").touch()
    assert machine.run("exec", "true").returncode == 2
    (machine.state / "runs").unlink()
    machine.serve()
    api.wait_message("Due and not run", "exec true: 1 time", "not a folder")
    machine.drain()
    assert len(api.messages) == 1


def test_a_service_with_a_damaged_store_says_so_once_before_it_exits(machine, api):
    machine.run("status")
    (machine.state / "runvigil.db").write_bytes(b"nonsense" * 1000)
    assert [machine.run("serve").returncode for _ in range(3)] == [2, 2, 2]
    [told] = api.messages
    assert "cannot start: The database is damaged" in told.text
    (machine.state / "runvigil.db").unlink()
    machine.serve()
    api.wait_message(ALL_CLEAR)
