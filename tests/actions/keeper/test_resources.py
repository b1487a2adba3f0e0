"""What a run may use and has used, on any machine. tests/vm has what needs a live systemd."""

import os
import sys

import pytest

from actions.keeper import scope, systemd
from bot.settings import loading
from store import runs
from tests.rig.machine import until, wait_for
from tests.rig.running import ended, finish, start

WORK = "import time; held = b'x' * 60_000_000\nwhile time.process_time() < 0.4: pass"
SHAPES = {"plain": ("job", ""), "driven": ("job", "proof.output = '.'"), "step": ("all", "")}


@pytest.mark.parametrize("shape", SHAPES)
async def test_a_record_has_what_all_of_its_processes_used(machine, app, shape):
    name, keys = SHAPES[shape]
    machine.configure("[actions.all]\nsteps = ['job']")
    (machine.home / "work.py").write_text(WORK)
    machine.action("job", f"{sys.executable} -S work.py; {sys.executable} -S work.py; date", keys)
    run = await finish(app, name)
    assert run.cpu_seconds >= 0.75
    assert 60e6 < run.peak_memory_bytes < 120e6


async def test_memory_held_side_by_side_adds_up_and_a_cancel_loses_nothing(machine, app):
    hold = "held = b'x' * 50_000_000; import sys, time; open(sys.argv[1], 'w'); time.sleep(600)"
    (machine.home / "hold.py").write_text(hold)
    both = f"{sys.executable} -S hold.py a & {sys.executable} -S hold.py b"
    machine.action("job", both, "heartbeat = 0.05")
    run = await start(app, "job")
    wait_for(lambda: (machine.home / "a").exists() and (machine.home / "b").exists())
    heartbeat = app.folder(run).path / "pulse.json"
    for _ in range(2):
        before = heartbeat.read_bytes()
        wait_for(lambda before=before: heartbeat.read_bytes() != before)
    await app.runner.cancel(run, "a test")
    assert (await ended(app, run)).peak_memory_bytes > (100e6 if sys.platform == "linux" else 50e6)


def test_status_shows_what_a_run_used_once_it_has_ended(machine):
    machine.action("job", until("go"))
    assert machine.json("run", "job")["cpu_seconds"] is None
    machine.touch("go")
    record = machine.ended("job-1")
    shown = machine.run("status", "--id", "job-1").stdout
    assert f"CPU {record['cpu_seconds']:.2f} s · peak memory " in shown


@pytest.mark.parametrize("shape", SHAPES)
async def test_a_worker_has_its_nice_from_its_first_instruction(machine, app, shape):
    name, keys = SHAPES[shape]
    machine.configure("[actions.all]\nsteps = ['job']\nnice = 19")
    asks = f"{sys.executable} -S -c 'import os; print(os.nice(0))'"
    machine.action("job", asks, "" if shape == "step" else f"nice = 19\n{keys}")
    await finish(app, name)
    assert app.folder(await runs.latest_of(app.store.read, "job")).transcript.read_text() == "19\n"


@pytest.mark.skipif(systemd.is_in_charge(), reason="systemd is there")
def test_without_systemd_a_limited_job_runs_and_doctor_says_that_the_limit_does_not_hold(machine):
    assert "limits" not in [finding["check"] for finding in machine.json("doctor")["findings"]]
    machine.action("job", "true", "memory_limit = '1 MB'")
    assert machine.json("run", "job", "--wait")["state"] == "completed"
    assert "job: memory_limit cannot be enforced: systemd does not" in machine.run("doctor").stdout


async def test_a_scope_that_is_stopped_with_no_shutdown_is_not_called_one(machine, app):
    machine.action("job", "trap 'exit 0' INT; : > ready; sleep 600", "stop_signal = 'INT'")
    run = await start(app, "job")
    wait_for((machine.home / "ready").exists)
    for process in (*machine.workers(), *machine.keepers()):
        os.kill(process.pid, scope.STOPPING)
    run = await ended(app, run)
    assert (run.state, run.cause, run.exit_code) == ("failed", "terminated", 0)


@pytest.mark.parametrize(
    ("key", "values", "remedy"),
    [
        ("memory_limit", ["512", "'lots'", "'1,5 GB'", "'50%'", "0", "true"], " MB"),
        ("nice", ["20", "-21", "'low'", "1.5", "true"], "-20 to 19"),
    ],
)
def test_a_limit_that_makes_no_sense_is_refused_with_its_key_and_remedy(
    machine, key, values, remedy
):
    for value in values:
        machine.configure(f"[defaults]\n{key} = {value}")
        with pytest.raises(loading.SettingsError, match=f"defaults.{key}: .*{remedy}"):
            loading.load(machine.file)
