"""Waits count the time that the machine is awake, whatever its clock says."""

import pytest

from actions.base import clock
from actions.base.durations import DAY, HOUR, MINUTE
from actions.health import mutes, pauses, spans
from bot.chat import replies
from bot.delivery.owed import Owed
from bot.settings.tables import Notify
from store import problems
from store.problems import Problem
from tests.rig.machine import until
from tests.rig.running import ended, latest, retried, start

JUMPS = pytest.mark.parametrize("jump", [2 * HOUR, DAY, -DAY], ids=["sleep", "forward", "back"])


@pytest.fixture
async def behind_a_lock(machine, app):
    machine.action("backup", until("go"), "lock = 'repo'\ntimeout = 'never'\nstale_after = '9d'")
    machine.action("prune", "true", "lock = 'repo'")
    await start(app, "backup")
    return await start(app, "prune")


@pytest.fixture
async def retry(machine, app):
    keys = "retries = 1\nretry_delay = '10m'\nstale_after = '9d'\ntimeout = 'never'"
    machine.action("job", "test -e tried || { touch tried; false; }", keys)
    return await retried(app, await start(app, "job"))


@JUMPS
async def test_a_wait_limit_comes_after_its_time_awake(app, behind_a_lock, move_clock, jump):
    move_clock(at=jump, tick=59 * MINUTE)
    assert (await latest(app, behind_a_lock)).waiting_for == "lock repo, after backup-1"
    move_clock(at=jump, tick=61 * MINUTE)
    assert "passed its wait_limit" in (await latest(app, behind_a_lock)).failure_reason


@JUMPS
async def test_a_retry_comes_after_its_delay_awake(app, retry, move_clock, jump):
    move_clock(at=jump, tick=9 * MINUTE)
    assert (await latest(app, retry)).waiting_for == "its retry delay"
    move_clock(at=jump, tick=11 * MINUTE)
    assert (await ended(app, retry)).state == "completed"


@pytest.mark.parametrize(("down_for", "minutes_left"), [(4 * MINUTE, 6), (DAY, 0), (-DAY, 10)])
async def test_a_retry_goes_on_after_a_reboot(app, retry, move_clock, down_for, minutes_left):
    move_clock(at=down_for, tick=DAY, boot="the next")
    assert bool((await latest(app, retry)).waiting_for) == bool(minutes_left)
    if minutes_left:
        move_clock(at=down_for, tick=DAY + (minutes_left - 1) * MINUTE, boot="the next")
        assert (await latest(app, retry)).waiting_for
        move_clock(at=down_for, tick=DAY + minutes_left * MINUTE, boot="the next")
    assert (await ended(app, retry)).state == "completed"


async def test_a_night_switched_off_is_no_wait(machine, app, behind_a_lock, move_clock):
    machine.pull_the_plug()
    move_clock(at=DAY, tick=DAY, boot="the next")
    assert (await ended(app, behind_a_lock)).state == "completed"


async def quiet_until(app):
    db, now = app.store.read, clock.now().at
    held = await pauses.read(db, now)
    ends = (await mutes.read(db)).until("job", now), held.until("job", now)
    return [end and round((end - now) / MINUTE) for end in ends]


async def test_a_mute_and_a_pause_last_no_longer_when_the_clock_is_set_back(app, move_clock):
    now = clock.now().at
    async with app.store.write() as tx:
        await mutes.put(tx, [mutes.EVERYTHING], now, now + HOUR)
        await pauses.put(tx, ["job"], now, now + HOUR)
    move_clock(at=20 * MINUTE - DAY, tick=20 * MINUTE)
    assert await quiet_until(app) == [40, 40]
    move_clock(at=HOUR - DAY, tick=HOUR + 1)
    assert await quiet_until(app) == [None, None]


@pytest.mark.parametrize("is_seen_before", [True, False])
async def test_nor_does_a_reboot_with_such_a_clock_make_them_last(app, move_clock, is_seen_before):
    now = clock.now().at
    async with app.store.write() as tx:
        await mutes.put(tx, [mutes.EVERYTHING], now, now + HOUR)
        await pauses.put(tx, ["job"], now - 9 * DAY, now + DAY)
        await pauses.put(tx, ["job"], now, now)
    move_clock(at=-DAY, boot=None if is_seen_before else "the next")
    await spans.record_clock_changes(app.store)
    move_clock(at=20 * MINUTE - DAY, tick=20 * MINUTE, boot="the next")
    assert await quiet_until(app) == [40, None]


@pytest.mark.parametrize("boot", [None, "the next"])
async def test_a_pause_with_no_end_holds_when_the_clock_is_set_back(app, move_clock, boot):
    async with app.store.write() as tx:
        await pauses.put(tx, ["job"], clock.now().at, pauses.FOREVER)
    move_clock(at=-DAY, boot=boot)
    now = clock.now().at
    assert (await pauses.read(app.store.read, now)).until("job", now) == pauses.FOREVER


def test_a_confirmation_does_not_live_on_when_the_clock_is_set_back():
    left = [replies.time_to_confirm(DAY, DAY + passed) for passed in (MINUTE, HOUR, -HOUR)]
    assert left == [4 * MINUTE, 0, 0]


@JUMPS
async def test_a_fallback_channel_waits_its_time_awake(store, move_clock, jump):
    channel, settings = Owed(store, "mail"), Notify(url="json://127.0.0.1:1", after="2m")
    async with store.write() as tx:
        await problems.save(tx, [Problem("job", "job", "failing", 0)], clock.now().at)
    await channel.read(settings)
    move_clock(at=jump, tick=MINUTE)
    assert [*(await channel.read(settings)).waits.values()] == [pytest.approx(MINUTE, abs=30)]
