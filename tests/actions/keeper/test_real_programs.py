"""`ok_exit_codes`, `stop_signal` and `proof.min_size`: alone, under a driver and in a step."""

import asyncio
import json
import os
import signal
import sys

import pytest

from actions.keeper import files
from actions.runs import launcher, reconciler
from bot.settings import loading
from store import runs
from tests.rig.machine import TIMEOUT, wait_for
from tests.rig.running import ended, finish, start

PROOF = "proof.output = 'saved'"
HEARER = """
import signal, time
heard = []
for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
    signal.signal(number, lambda number, _: heard.append(signal.Signals(number).name))
open("ready", "w").close()
while not heard:
    time.sleep(0.01)
print("saved, and cleaning up", flush=True)
time.sleep(0.3)
open("heard", "w").write(" ".join(heard))
"""
SHAPES = {
    "plain": ("job", ""),
    "driven": ("job", f"{PROOF}\nproof.command = ['touch', 'proved']"),
    "step": ("all", PROOF),
}


def with_a_pipeline(machine, keys=""):
    machine.configure(f"[actions.all]\nsteps = ['job']\n{keys}")


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    ("status", "listed", "reason"),
    [
        (24, [0, 24], None),
        (23, [0, 24], "exit 23"),
        (0, [1], "exit 0, which ok_exit_codes does not list"),
    ],
)
async def test_only_the_listed_exit_codes_are_a_success(
    machine, app, shape, status, listed, reason
):
    name, keys = SHAPES[shape]
    with_a_pipeline(machine)
    machine.action("job", f"echo saved; exit {status}", f"ok_exit_codes = {listed}\n{keys}")
    run, state = await finish(app, name), "failed" if reason else "completed"
    job = await runs.latest_of(app.store.read, "job")
    assert (run.state, job.state, job.exit_code, job.failure_reason) == (
        state,
        state,
        status,
        reason,
    )


async def test_a_listed_exit_code_still_needs_its_proof(machine, app):
    machine.action("job", "exit 24", f"ok_exit_codes = [0, 24]\n{PROOF}")
    run = await finish(app, "job")
    assert (run.state, run.cause, run.exit_code) == ("failed", "no proof", 24)


async def test_exit_codes_in_the_defaults_spare_the_self_test_and_a_driver(machine, app):
    machine.configure("[defaults]\nok_exit_codes = [1]\n[actions.all]\nsteps = ['job']")
    machine.action("job", "exit 1")
    assert [(await finish(app, name)).state for name in ("self-test", "all")] == ["completed"] * 2


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("how", ["cancel", "deadline", "lost keeper", "lost driver"])
async def test_a_worker_gets_its_stop_signal_once_and_no_other(machine, app, shape, how):
    name, keys = SHAPES[shape]
    if (how, shape) == ("lost driver", "plain"):
        pytest.skip("it has no driver")
    if how == "lost driver":
        keys = keys.replace(PROOF, "")  # Its output would go through that driver.
    with_a_pipeline(machine)
    (machine.home / "hearer.py").write_text(HEARER)
    keys += f"\nstop_signal = 'INT'\nstop_grace = 20\ntimeout = {3 if how == 'deadline' else 60}"
    machine.action("job", f"exec {sys.executable} -S hearer.py", keys)
    run = await start(app, name)
    wait_for((machine.home / "ready").exists)
    heartbeat = launcher.observe(app.folder(run)).heartbeat
    if how == "cancel":
        await app.runner.cancel(run, "a test")
    elif how != "deadline":
        os.kill(heartbeat.keeper if how == "lost keeper" else heartbeat.worker.pid, signal.SIGKILL)
    run = await ended(app, run)
    await asyncio.wait_for(reconciler.stop_orphans(app.store, run), TIMEOUT)
    assert run.state == ("cancelled" if how == "cancel" else "failed")
    assert (machine.home / "heard").read_text() == "SIGINT"
    assert not (machine.home / "proved").exists()


async def test_a_proof_command_past_its_deadline_gets_the_stop_signal(machine, app):
    (machine.home / "hearer.py").write_text(HEARER)
    command = json.dumps([sys.executable, "-S", "hearer.py"])
    machine.action("job", "true", f"stop_signal = 1\nproof = {{command = {command}, timeout = 2}}")
    assert (await finish(app, "job")).cause == "no proof"
    assert (machine.home / "heard").read_text() == "SIGHUP"


async def test_what_an_earlier_step_left_is_asked_to_stop_before_it_is_killed(machine, app):
    machine.configure("[actions.all]\nsteps = ['leave', 'job']\nstop_grace = 20")
    (machine.home / "hearer.py").write_text(HEARER)
    machine.action("leave", f"{sys.executable} -S hearer.py 2>&1 >out &")
    machine.action("job", "touch begun; sleep 600")
    run = await start(app, "all")
    wait_for(lambda: (machine.home / "ready").exists() and (machine.home / "begun").exists())
    await app.runner.cancel(run, "a test")
    await ended(app, run)
    assert (machine.home / "heard").read_text() == "SIGTERM"


def test_a_step_with_no_stop_signal_of_its_own_takes_its_pipelines(machine):
    machine.configure("[actions.all]\nsteps = ['job', 'own']\nstop_signal = 'sigint'")
    machine.action("job", "true")
    machine.action("own", "true", "stop_signal = 'HUP'")
    launch = loading.load(machine.file).catalogue.launch("all")
    assert [each.stop_signal for each in (launch, *launch.steps)] == ["TERM", "INT", "HUP"]


async def test_a_run_whose_folder_has_no_spare_file_is_still_cancelled(machine, app):
    machine.action("job", "sleep 600")
    run = await start(app, "job")
    (app.folder(run).path / files.SPARE_CANCEL).unlink()
    await app.runner.cancel(run, "a test")
    assert (await ended(app, run)).state == "cancelled"


@pytest.mark.parametrize(
    ("size", "reason"),
    [
        (1_000_000, None),
        (999_999, "no proof: *.sql is only 999,999 B, under its min_size of 1,000,000 B"),
        (20, "no proof: *.sql is only 20 B, under its min_size of 1 MB"),
    ],
)
async def test_a_file_under_its_min_size_is_no_proof(machine, app, size, reason):
    (machine.home / "old.sql").write_bytes(bytes(2_000_000))
    proof = "proof = {files = ['*.sql'], min_size = '1 MB'}"
    machine.action("job", f"head -c {size} /dev/zero > new.sql", proof)
    run = await finish(app, "job")
    assert (run.failure_reason, run.artifact) == (reason, None if reason else "new.sql")


@pytest.mark.parametrize(
    ("key", "values", "remedy"),
    [
        ("ok_exit_codes", ["[]", "24", "[256]", "[-1]", "[true]", "['0']", "[0.5]"], "[0, 24]"),
        ("stop_signal", ["'NOPE'", "'STOP'", "'CONT'", "''", "0", "true", "['INT']"], "TERM, INT"),
        ("proof.min_size", ["'big'", "'1,5 MB'", "0", "-1", "true", "'1 MB or so'"], '"1 MB"'),
        ("proof.min_size", ["'1 MB'"], "proof.files"),
    ],
)
def test_a_value_that_makes_no_sense_is_refused_with_its_key_and_remedy(
    machine, key, values, remedy
):
    for value in values:
        machine.configure()
        machine.action("job", "true", f"{key} = {value}")
        with pytest.raises(loading.SettingsError, match=f"actions.job.{key}") as error:
            loading.load(machine.file)
        assert remedy in error.value.problem
