"""Every way of stopping leaves nothing, with work that grows no faster than the processes."""

import asyncio
import fcntl
import json
import os
import signal
import subprocess
import sys
from itertools import count

import psutil
import pytest

from actions.keeper import processes, tree
from actions.keeper.processes import Process
from actions.runs import launcher, reconciler
from tests.rig.machine import TIMEOUT, wait_for
from tests.rig.running import ended, start

STUBBORN = "(trap '' TERM; touch ready; exec sleep 600) &"
DETACH = f"{sys.executable} -S -c 'import os, time; os.setsid(); time.sleep(600)'"
HOP = """
import fcntl, os, signal, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
fcntl.flock(lock := open("lock", "w"), fcntl.LOCK_EX)
open("ready", "w").close()
while not os.path.exists("enough") and not os.fork():
    time.sleep(0.002)
os._exit(0)
"""
TREES = {
    "crowd": f"for n in $(seq 1600); do sleep 600 & done; {STUBBORN} wait",
    "forking": f"trap '' TERM; touch ready; while :; do {DETACH} & sleep 0.02; done",
    "hopping": f"{sys.executable} -S hop.py; sleep 600",
}
BY_PS = """
import os, sys, time
from actions.keeper import processes, spawning, tree
processes.HAS_PROC = False
worker = spawning.spawn(["sh", "-c", sys.argv[1]], os.getcwd(), dict(os.environ), {})
sys.stdin.read()
family = tree.Tree(worker)
tree.stop(lambda: list(family.members()), 0.2, time.sleep)
"""


@pytest.fixture(params=TREES)
def script(request, machine):
    """Touches `ready` once it has grown. Afterwards, nothing of it may be left."""
    (machine.home / "hop.py").write_text(HOP)
    yield TREES[request.param]
    try:
        assert machine.workers() == []
        with (machine.home / "lock").open("w") as lock:  # No listing is sure to catch a hopper.
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    finally:
        machine.touch("enough")


async def grown(machine, app, script):
    machine.action("job", script, "stop_grace = 0.2")
    run = await start(app, "job")
    wait_for((machine.home / "ready").exists)
    return run


async def test_a_cancel_leaves_nothing(machine, app, script):
    run = await grown(machine, app, script)
    await app.runner.cancel(run, "a test")
    assert (await ended(app, run)).state == "cancelled"


async def test_a_lost_keeper_leaves_nothing(machine, app, script):
    run = await grown(machine, app, script)
    os.kill(launcher.observe(app.folder(run)).heartbeat.keeper, signal.SIGKILL)
    wait_for(lambda: not launcher.observe(app.folder(run)).locked)
    lost = (await reconciler.reconcile_one(app.store, run, mark_failed=True)).run
    await asyncio.wait_for(reconciler.stop_orphans(app.store, lost), TIMEOUT)
    assert lost.cause == "lost"


async def test_a_proof_command_past_its_deadline_leaves_nothing(machine, app, script):
    command = json.dumps(["sh", "-c", f"({DETACH} &); {script}"])
    machine.action("job", "true", f"stop_grace = 0.2\nproof = {{command = {command}, timeout = 2}}")
    assert "passed its 2 s deadline" in (await ended(app, await start(app, "job"))).failure_reason


def test_a_tree_that_is_read_from_ps_leaves_nothing(machine, script):
    env = machine.env | {"RUNVIGIL_RUNS_DIR": str(machine.state)}
    command = [sys.executable, "-c", BY_PS, script]
    with subprocess.Popen(command, cwd=machine.home, env=env, stdin=subprocess.PIPE) as keeper:
        wait_for((machine.home / "ready").exists)
    assert keeper.returncode == 0


def test_kill_is_sent_however_long_a_look_takes(monkeypatch):
    sent = []
    monkeypatch.setattr(tree.time, "monotonic", count(step=60).__next__)
    monkeypatch.setattr(tree.os, "kill", lambda pid, number: sent.append(number))
    list(tree.stopping(lambda: [1], lambda _: set(), grace=1))
    assert (sent.count(signal.SIGTERM), sent[-1]) == (1, signal.SIGKILL)


def test_children_that_have_ended_cost_one_look_each(monkeypatch):
    listed, ended = [], range(10_000)
    monkeypatch.setattr(processes, "_children", lambda pid, **_: listed.append(pid) or ended)
    monkeypatch.setattr(processes, "_stat", lambda pid: [])
    assert processes.descendants() == []
    assert len(listed) == 2


def test_a_chain_that_is_listed_backwards_costs_one_look_each():
    asked = []
    living = {pid: Process(pid, pid - 1, 0, 0, "1", 0) for pid in range(10_000, 0, -1)}
    family = tree.Family(lambda process: asked.append(process) or process.pid == 1)
    assert len(family.among(living)) == len(asked) == 10_000


def test_ps_does_not_take_a_stranger_for_the_process_that_had_its_pid(monkeypatch):
    def members(*rows):
        table = "".join(f"{ids} S 0:00.01 Sat Dec  5 {born} 2026\n" for ids, born in rows)
        monkeypatch.setattr(processes, "_ps", lambda _: table)
        return set(family.members())

    monkeypatch.setattr(processes, "HAS_PROC", False)
    sessions = {0: 5, 10: 5}
    monkeypatch.setattr(os, "getsid", lambda pid: sessions.get(pid, pid))
    family = tree.Tree(10)
    early, late = "01:00:00", "09:00:00"
    assert members(("10 5 10", early), ("11 10 11", early), ("12 10 12", early)) == {10, 11, 12}
    del sessions[10]
    assert members(("10 1 10", late), ("11 1 11", late), ("12 1 12", early)) == {12}


@pytest.mark.skipif(not processes.HAS_PROC, reason="needs /proc")
def test_a_process_whose_first_thread_has_ended_is_still_found():
    script = (
        "import ctypes, sys, threading\n"
        "threading.Thread(target=sys.stdin.read).start()\n"
        "ctypes.CDLL(None).pthread_exit(None)"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE) as worker:
        wait_for(lambda: psutil.Process(worker.pid).status() == psutil.STATUS_ZOMBIE)
        members = tree.Tree(worker.pid).members()
        worker.kill()
    assert worker.pid in members
