import os
import signal

import pytest

from actions.runs.reconciler import Finding
from bot.chat import answering
from bot.chat.answering import Incoming
from bot.delivery.channel import Place
from bot.settings import loading
from bot.texts.runs import entry
from store import jobs, runs
from tests.rig.bot_api import OPERATOR
from tests.rig.machine import until, wait_for
from tests.rig.running import ended, finish, pending_kinds, retried, start

QUICKLY = "retries = 2\nretry_delay = '0.1s'"
COUNTING = "echo $RUNVIGIL_RUN_ID >> tries; n=$(wc -l < tries)"


def attempts(machine):
    return machine.rows("SELECT run_id, attempt, state FROM runs ORDER BY number")


async def test_a_failure_that_a_retry_cures_is_neither_counted_nor_told(machine, app):
    machine.action("blip", f"{COUNTING}; test $n = 3", QUICKLY)
    last = await finish(app, "blip")
    assert (last.run_id, last.attempt, last.state) == ("blip-3", 3, "completed")
    assert await pending_kinds(app) == []
    job = await jobs.get(app.store.read, "blip")
    assert (job.results, job.failed, job.last_run_id) == ("P", 0, "blip-3")
    assert await runs.count_ended(app.store.read, "failed", 0, 10) == 0
    assert [run.run_id for run in await jobs.latest_runs(app.store.read, "blip", 9)] == ["blip-3"]
    first = Finding(await runs.by_number(app.store.read, 1))
    assert entry(first, app.local_time()).text.endswith("exit 1 · retried")
    delays = machine.rows("SELECT round(not_before - triggered_at, 2) FROM runs WHERE attempt > 1")
    assert delays == [(0.1,), (0.2,)]
    assert machine.rows("SELECT 1 FROM runs WHERE started_at < not_before") == []


async def test_a_run_whose_spec_is_damaged_fails_with_no_retry(machine, app):
    machine.action("blip", f"{until('go')}; false", QUICKLY)
    run = await start(app, "blip")
    spec = app.folder(run).path / "spec.json"
    (draft := spec.with_suffix("")).write_text(spec.read_text().replace('"terminal"', '"termina1"'))
    draft.replace(spec)
    machine.touch("go")
    await ended(app, run)
    assert attempts(machine) == [("blip-1", 1, "failed")]


def test_only_the_last_failure_alerts_and_gives_the_exit_status(machine):
    machine.action("down", f"{COUNTING}; exit $((n + 4))", QUICKLY)
    machine.serve()
    assert machine.run("run", "down", "--wait").returncode == 7
    alert = machine.api.wait_message("down-3 failed (attempt 3 of 3): exit 7")
    machine.drain()
    assert machine.api.messages == [alert]
    first = machine.record("down-1")
    assert (first["state"], first["attempt"], first["alert"]) == ("failed", 1, None)


def test_the_card_follows_the_attempts_and_stop_ends_them(machine):
    machine.action("down", "exit 1", "retries = 2\nretry_delay = '1h'")
    machine.serve()
    card = machine.ask("/run down", "down-2 triggered (attempt 2 of 3)", "retry delay, until")
    assert machine.json("run", "down")["run_id"] == "down-2"
    machine.ask("/run down", "down-2", "already waiting")
    machine.ask("/cancel down-1", "down-2 cancelled")
    wait_for(lambda: "down-2 cancelled" in card.text)
    machine.drain()
    assert attempts(machine) == [("down-1", 1, "failed"), ("down-2", 2, "cancelled")]
    assert machine.api.matching("❌") == []


async def test_a_card_that_is_posted_after_the_first_failure_shows_the_retry(machine, app):
    machine.action("down", "exit 1", "retries = 2\nretry_delay = '1h'")
    app.adopt(loading.load(machine.file))
    asked = Incoming(OPERATOR, Place(OPERATOR), 1, "/run down")
    effect = await answering.answer(app, asked, "key", "")
    await retried(app, await runs.by_number(app.store.read, 1))
    async with app.store.write() as tx:
        await answering.leave(tx, effect)
    machine.serve()
    card = machine.api.wait_message("down-")
    assert "down-2 triggered (attempt 2 of 3)" in card.text
    machine.tap(card, "Stop", "down-2 cancelled")


@pytest.mark.parametrize("how", ["cancel", "lost keeper", "signal to the keeper", "reboot"])
async def test_work_that_may_have_been_done_is_not_retried(machine, app, how):
    machine.action("pay", f"touch begun; {until('go')}", QUICKLY)
    run = await start(app, "pay")
    wait_for((machine.home / "begun").exists)
    if how == "cancel":
        await app.runner.cancel(run, "a test")
    elif how == "reboot":
        machine.pull_the_plug()
        machine.rows("UPDATE runs SET boot = 'earlier'")
    else:
        [keeper] = machine.keepers()
        os.kill(keeper.pid, signal.SIGKILL if how == "lost keeper" else signal.SIGTERM)
    assert (await ended(app, run)).state == ("cancelled" if how == "cancel" else "failed")
    assert machine.run_ids() == ["pay-1"]


async def test_a_deadline_and_a_missing_proof_are_retried_with_the_frozen_spec(machine, app):
    script = f"{COUNTING}; case $n in 1) {until('go')}; sleep 99;; 3) echo saved;; esac"
    machine.action("job", script, f"{QUICKLY}\ntimeout = '3s'\nproof.output = 'saved'")
    run = await start(app, "job")
    machine.configure()
    machine.action("job", "exit 9")
    assert (await ended(app, run)).state == "completed"
    assert machine.rows("SELECT cause FROM runs") == [("deadline",), ("no proof",), ("exit",)]


async def test_a_step_is_retried_by_itself_and_its_pipeline_goes_on(machine, app):
    machine.configure("[actions.line]\nsteps = ['blip', 'after']")
    machine.action("blip", f"{COUNTING}; test $n = 2", QUICKLY)
    machine.action("after", "true")
    assert (await finish(app, "line")).state == "completed"
    assert machine.rows("SELECT name, child FROM steps") == [("blip", 3), ("after", 4)]
    assert await pending_kinds(app) == []


async def test_a_pipeline_is_retried_whole_unless_its_step_was_lost(machine, app):
    machine.configure(f"[actions.line]\nsteps = ['step']\n{QUICKLY}")
    machine.action("step", f"{COUNTING}; test $n = 2 && kill -9 $PPID")
    last = await finish(app, "line")
    assert (last.attempt, last.state) == (2, "failed")
    assert "keeper is gone" in last.failure_reason
    assert await pending_kinds(app) == ["failing"]
