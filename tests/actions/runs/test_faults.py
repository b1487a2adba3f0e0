"""Real keepers and workers, and the watchdog's verdict when something happens to them."""

import asyncio
import json
import os
import shutil
import signal
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest

from actions.base import clock
from actions.base.durations import DAY, HOUR
from actions.catalogue.launch import Request
from actions.keeper import files, processes
from actions.runs import drill, launcher, reconciler, runner
from actions.runs.judge import Verdict
from bot.settings import loading
from store import outbox, runs
from store.errors import StoreBusy
from tests.rig.machine import is_running, until, wait_for
from tests.rig.running import ended, pending_kinds, start

WAITS = f"echo up; {until('go')}"


@pytest.fixture
def begin(machine, app):
    """Start a script, and return its record once it has run as far as `echo up`."""

    async def begin(script=WAITS, keys="", name="job"):
        machine.action(name, script, keys)
        run = await start(app, name)
        wait_for(lambda: b"up" in app.folder(run).transcript.read_bytes())
        return (await reconciler.reconcile_one(app.store, run, mark_failed=False)).run

    return begin


def evidence(app, run):
    return launcher.observe(app.folder(run))


def kill_keeper(app, run):
    os.kill(evidence(app, run).heartbeat.keeper, signal.SIGKILL)
    wait_for(lambda: not evidence(app, run).locked)


def let_finish(machine, app, run):
    machine.touch("go")
    wait_for(lambda: not evidence(app, run).locked)


def rewrite_heartbeat(app, run, keeper=None, **worker):
    file = app.folder(run).path / files.HEARTBEAT
    heartbeat = json.loads(file.read_text())
    heartbeat["worker"] |= worker
    file.write_text(json.dumps(heartbeat | {"keeper": keeper}))


async def check(app, run):
    judged = (await reconciler.reconcile_one(app.store, run, mark_failed=True)).run
    await reconciler.stop_orphans(app.store, judged)
    return judged


async def test_a_lost_keeper_fails_its_run_and_all_that_it_left_is_stopped(machine, app, begin):
    strays = "(setsid sleep 600 &); (env -i sleep 600 & echo $!); trap '' TERM"
    run = await begin(f"{strays}; echo up; sleep 600", "stop_grace = 0.1")
    without_marker = int(app.folder(run).transcript.read_text().split()[0])
    kill_keeper(app, run)
    looked_at = await reconciler.reconcile_one(app.store, run, mark_failed=False)
    assert (looked_at.run.state, looked_at.effective_state) == ("started", "failed")
    assert (await check(app, run)).failure_reason == "its keeper is gone and left no result"
    assert machine.workers() == []
    assert not is_running(without_marker)
    assert await pending_kinds(app) == ["failing"]
    assert await runs.live(app.store.read) == []


async def test_a_frozen_keeper_outlasts_a_stall_but_not_stale_after(
    machine, app, begin, move_clock
):
    run = await begin()
    keeper = evidence(app, run).heartbeat.keeper
    os.kill(keeper, signal.SIGSTOP)
    move_clock(at=70, tick=70)
    assert (await check(app, run)).state == "started"
    move_clock(at=301, tick=301)
    assert (await check(app, run)).cause == "stale heartbeat"
    assert machine.workers() == []
    assert not is_running(keeper)


async def test_a_worker_that_ends_in_time_during_a_stall_has_completed(machine, app, begin):
    run = await begin(keys="timeout = 3")
    heartbeat = evidence(app, run).heartbeat
    os.kill(heartbeat.keeper, signal.SIGSTOP)
    machine.touch("go")
    wait_for(
        lambda: not is_running(run.pid) and clock.now().tick > heartbeat.worker.started_tick + 3
    )
    os.kill(heartbeat.keeper, signal.SIGCONT)
    wait_for(lambda: evidence(app, run).result)
    assert (await check(app, run)).state == "completed"


@pytest.mark.parametrize("step", [8 * HOUR, -DAY], ids=["sleep or step forward", "step back"])
async def test_the_wall_clock_fails_nothing(machine, app, begin, move_clock, step):
    run = await begin()
    move_clock(at=step)
    assert (await check(app, run)).state == "started"
    machine.touch("go")
    assert (await ended(app, run)).state == "completed"
    assert await pending_kinds(app) == []


@pytest.mark.parametrize("reboot", ["before the verdict", "after the verdict", None])
async def test_a_process_that_was_given_a_runs_pid_is_untouched(app, begin, move_clock, reboot):
    run = await begin("echo up; exec sleep 600")
    kill_keeper(app, run)
    os.kill(run.pid, signal.SIGKILL)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, start_new_session=True) as heir:
        # A birth is counted from the boot, so after a reboot even that may be the same.
        birth = processes.birth(heir.pid) if reboot else "1"
        rewrite_heartbeat(app, run, keeper=heir.pid, pid=heir.pid, birth=birth)
        if reboot == "after the verdict":
            run = (await reconciler.reconcile_one(app.store, run, mark_failed=True)).run
        move_clock(boot=reboot)
        judged = await check(app, run)
        assert heir.poll() is None
    assert ("machine restarted" in judged.failure_reason) == (reboot == "before the verdict")
    assert await pending_kinds(app) == ["failing"]


@pytest.mark.parametrize("moment", ["before", "after"])
async def test_a_run_that_finishes_as_its_lock_is_tried_has_completed(
    machine, app, begin, monkeypatch, moment
):
    def try_lock(folder):
        early = real(folder)
        machine.touch("go")
        wait_for(lambda: real(folder) == (True, False))
        return early if moment == "after" else real(folder)

    run, real = await begin(), launcher._try_lock
    monkeypatch.setattr(launcher, "_try_lock", try_lock)
    assert evidence(app, run).result
    assert (await check(app, run)).state == "completed"


async def test_a_result_written_while_the_judge_waits_for_the_store_wins(
    machine, app, begin, move_clock, monkeypatch
):
    def slow_write():
        let_finish(machine, app, run)
        return write()

    run, write = await begin(), app.store.write
    move_clock(tick=301)
    monkeypatch.setattr(app.store, "write", slow_write)
    assert (await check(app, run)).state == "completed"


async def test_a_missing_folder_fails_the_run_and_stops_its_worker(machine, app, begin):
    run = await begin()
    keeper = evidence(app, run).heartbeat.keeper
    shutil.rmtree(app.folder(run).path)
    assert (await check(app, run)).failure_reason == "its run folder is missing"
    assert machine.workers() == []
    wait_for(lambda: not is_running(keeper))


@pytest.mark.parametrize("torn", [b"", b'{"cause": "exit", "status": 0', b"\0" * 1024, b"[]"])
async def test_a_torn_heartbeat_is_forgiven_and_a_torn_result_is_never_a_success(
    machine, app, begin, torn
):
    run = await begin()
    (app.folder(run).path / files.HEARTBEAT).write_bytes(torn)
    assert (await check(app, run)).state == "started"
    let_finish(machine, app, run)
    (app.folder(run).path / files.RESULT).write_bytes(torn)
    assert (await check(app, run)).cause == "lost"


@pytest.mark.parametrize(
    "nonsense",
    [{"pid": 10**30}, {"quiet": "loud"}, {"started_tick": -1e400}],
    ids=["cannot be stored", "cannot be read", "makes no sense"],
)
async def test_a_run_with_nonsense_in_its_folder_fails_like_any_other(app, begin, nonsense):
    run = await begin()
    kill_keeper(app, run)
    rewrite_heartbeat(app, run, **nonsense)
    assert (await check(app, run)).cause == "lost"


@pytest.mark.parametrize(
    "step", ["actions.runs.reconciler.judge", "actions.runs.notices.tell_ending"]
)
async def test_one_bad_run_does_not_stop_the_judging_of_others(app, begin, monkeypatch, step):
    def fail_for_the_first(*args):
        if any(getattr(arg, "run_id", None) == "a-1" for arg in args):
            raise ZeroDivisionError
        return real(*args)

    both = [await begin(name=name) for name in "ab"]
    for run in both:
        kill_keeper(app, run)
    real = reconciler.judge if step.endswith("judge") else reconciler.notices.tell_ending
    monkeypatch.setattr(step, fail_for_the_first)
    await reconciler.reconcile(app.store, both, mark_failed=True)
    assert [run.state for run in await runs.live(app.store.read)] == ["started", "failed"]
    assert await pending_kinds(app) == ["failing"]


async def test_stubborn_orphans_leave_threads_for_judging(machine, app, begin):
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))
    script = f"trap 'touch termed' TERM; exec 2>&-; echo up; {until('go')}"
    stubborn, other = await begin(script, "stop_grace = 40"), await begin(name="other")
    kill_keeper(app, stubborn)
    stopping = asyncio.create_task(check(app, stubborn))
    while not (machine.home / "termed").exists():
        await asyncio.sleep(0.02)
    assert (await check(app, other)).state == "started"
    assert is_running(stubborn.pid)
    machine.touch("go")
    await stopping


async def test_a_busy_database_delays_a_verdict_and_loses_nothing(machine, app, begin):
    run = await begin(f"echo up; {until('go')}; exit 3")
    async with app.store.write() as tx:
        await tx.rows("PRAGMA busy_timeout = 10")
    with closing(sqlite3.connect(machine.state / "runvigil.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        let_finish(machine, app, run)
        with pytest.raises(StoreBusy):
            await check(app, run)
    assert (await check(app, run)).exit_code == 3
    assert await pending_kinds(app) == ["failing"]


async def test_a_keeper_that_hangs_before_its_claim_holds_nobody_up_and_starts_nothing_late(
    machine, app, move_clock, monkeypatch
):
    machine.action("job", "touch ran")
    app.adopt(loading.load(machine.file))
    monkeypatch.setattr(runner, "START_WITHIN", 0.05)
    app.runner.launcher.start_spare()
    keeper = app.runner.launcher._spare
    keeper.send_signal(signal.SIGSTOP)
    try:
        run = (
            await app.runner.start(app.settings.catalogue.launch("job"), Request("terminal"))
        ).run
        move_clock(tick=61)
        assert (await check(app, run)).cause == "never started"
    finally:
        keeper.send_signal(signal.SIGCONT)
    keeper.wait()
    assert not (machine.home / "ran").exists()


async def test_the_drill_passes_when_another_judge_does_the_marking(store, monkeypatch):
    async def come_second(store, known, mark_failed):
        await reconcile(store, await runs.live(store.read), mark_failed=True)
        findings = await reconcile(store, known, mark_failed=mark_failed)
        assert not any(finding.newly_failed for finding in findings)
        return findings

    reconcile = reconciler.reconcile
    monkeypatch.setattr(reconciler, "reconcile", come_second)
    assert (await drill.hold(store)).passed


async def test_the_drill_fails_when_the_judge_sees_nothing(store, monkeypatch):
    monkeypatch.setattr(reconciler, "judge", lambda *_: Verdict())
    assert not (await drill.hold(store)).passed


async def test_the_drill_fails_when_the_outbox_takes_nothing(store, monkeypatch):
    monkeypatch.setattr(outbox, "post", lambda *_: asyncio.sleep(0))
    held = await drill.hold(store)
    assert (held.passed, held.alerts) == (False, [0, 0])


async def test_the_drill_fails_when_a_second_judge_alerts_again(store, monkeypatch):
    async def always_win(*args):
        return await end(*args) or True

    end, post = runs.end, outbox.post
    monkeypatch.setattr(runs, "end", always_win)
    monkeypatch.setattr(outbox, "post", lambda tx, n: post(tx, replace(n, episode=os.urandom(4))))
    held = await drill.hold(store)
    assert (held.passed, held.repeat_alerts) == (False, 2)
