"""A pause holds what its schedule has waiting, and nothing else."""

import pytest

from actions.base import clock
from actions.base.durations import DAY, HOUR
from actions.jobs import control, schedules, scope
from actions.jobs.control import Asker
from bot.settings import loading
from store import marks
from store.runs import ITS_PAUSE
from tests.rig.machine import until, wait_for
from tests.rig.running import ended, finish, latest, pending_kinds, retried, start

YEARLY = "schedule = '0 2 1 1 *'"
PATIENT = "timeout = 'never'\nstale_after = '9d'"


def asker():
    return Asker("a test", str(clock.now()), [])


async def pause(app, *words):
    meant, seconds = scope.of_a_pause(app.settings.catalogue, words)
    await control.pause(app.store, meant, seconds, asker(), clock.now().at)


async def unpause(app):
    meant = scope.of_an_unpause(app.settings.catalogue, [])
    await control.unpause(app.store, meant, asker(), clock.now().at)


@pytest.fixture
async def paused_in_line(machine, app):
    machine.action("hog", until("go"), f"lock = 'repo'\n{PATIENT}")
    machine.action("job", "true", f"{YEARLY}\nlock = 'repo'\n{PATIENT}")
    await start(app, "hog")
    run = await start(app, "job", origin="schedule")
    await pause(app, "job")
    return run


def test_the_rest_of_a_round_waits_for_the_end_of_the_pause(machine):
    keys = "schedule = '@reboot'\nschedule_choices = 'all'\nchoices.db = ['a', 'b', 'c']"
    machine.action("dump", until("go"), keys)
    machine.serve()
    wait_for(lambda: len(machine.run_ids()) == 3)
    machine.ask("/pause dump", "will not start")
    machine.touch("go")
    machine.ended("dump-1")
    machine.ask("/status", "dump-2", f"waiting for {ITS_PAUSE}")
    assert machine.rows("SELECT waiting_for FROM runs WHERE number > 1") == [(ITS_PAUSE,)] * 2
    machine.ask("/unpause dump", "runs on its schedule again")
    assert machine.ended("dump-3")["state"] == "completed"
    assert machine.rows("SELECT run_id FROM runs ORDER BY started_at") == [
        (f"dump-{number}",) for number in (1, 2, 3)
    ]


@pytest.mark.parametrize("when", ["during the attempt", "during the delay"])
async def test_a_retry_waits_past_its_wait_limit(machine, app, move_clock, when):
    script = f"test -e tried || {{ touch tried; {until('go')}; false; }}"
    machine.action("job", script, f"{YEARLY}\nretries = 1\nretry_delay = '1m'\n{PATIENT}")
    first = await start(app, "job", origin="schedule")
    if when == "during the attempt":
        await pause(app, "job", "3h")
    machine.touch("go")
    retry = await retried(app, first)
    if when == "during the delay":
        await pause(app, "job", "3h")
    move_clock(at=2 * HOUR, tick=2 * HOUR)
    assert (await latest(app, retry)).waiting_for == ITS_PAUSE
    move_clock(at=4 * HOUR, tick=4 * HOUR)
    assert (await ended(app, retry)).state == "completed"
    assert await pending_kinds(app) == []


async def test_its_wait_limit_begins_anew_after_the_pause(app, paused_in_line, move_clock):
    move_clock(at=DAY, tick=DAY)
    await unpause(app)
    assert (await latest(app, paused_in_line)).waiting_for == "lock repo, after hog-1"
    move_clock(at=DAY + 2 * HOUR, tick=DAY + 2 * HOUR)
    assert "wait_limit" in (await latest(app, paused_in_line)).failure_reason


async def test_a_run_by_hand_neither_joins_it_nor_waits_behind_it(machine, app, paused_in_line):
    machine.touch("go")
    by_hand = await finish(app, "job")
    assert (by_hand.run_id, by_hand.state) == ("job-3", "completed")
    assert (await latest(app, paused_in_line)).waiting_for == ITS_PAUSE


async def test_a_retry_that_is_unpaused_early_is_in_nobodys_way(machine, app):
    machine.action("job", "false", f"{YEARLY}\nlock = 'repo'\nretries = 1\nretry_delay = '1h'")
    machine.action("other", "true", "lock = 'repo'")
    retry = await retried(app, await start(app, "job", origin="schedule"))
    await pause(app)
    await unpause(app)
    assert (await latest(app, retry)).waiting_for == "its retry delay"
    assert (await finish(app, "other")).state == "completed"


@pytest.fixture
async def paused_retry(machine, app):
    machine.action("job", "test -e mended", f"{YEARLY}\nretries = 1\nretry_delay = '1h'")
    retry = await retried(app, await start(app, "job", origin="schedule"))
    await pause(app)
    return retry


async def test_a_job_that_is_mended_and_passes_by_hand_is_not_retried(machine, app, paused_retry):
    machine.touch("mended")
    assert (await finish(app, "job")).state == "completed"
    assert (await latest(app, paused_retry)).state == "cancelled"
    assert await pending_kinds(app) == []


async def test_a_retry_whose_schedule_is_removed_leaves_a_failure(machine, app, paused_retry):
    machine.file.write_text(machine.file.read_text().replace(YEARLY, ""))
    app.adopt(loading.load(machine.file))
    await schedules.step(app.runner, app.settings.catalogue, {}, clock.now().at)
    assert (await latest(app, paused_retry)).was_skipped
    assert await pending_kinds(app) == ["failing"]


async def test_a_pause_of_every_action_reads_the_pauses_only_so_often(machine, app, monkeypatch):
    for number in range(100):
        machine.action(f"job{number}", "true", YEARLY)
    app.adopt(loading.load(machine.file))
    readings, of_kind = [], marks.of_kind
    monkeypatch.setattr(marks, "of_kind", lambda *asked: readings.append(1) or of_kind(*asked))
    await pause(app)
    await unpause(app)
    assert len(readings) < 20
