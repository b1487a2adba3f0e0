"""Work outlasts trouble of runvigil's own. The full disk is in tests/crash."""

import signal
import sqlite3
from contextlib import closing

import psutil
import pytest

from actions.driver import retrying
from store.errors import StoreBusy
from tests.rig.installation import Installation
from tests.rig.machine import until, wait_for


def begin_a_pipeline(machine):
    machine.configure('[actions.both]\nsteps = ["first", "second"]')
    machine.action("first", f"touch begun; {until('go')}")
    machine.action("second", "echo saved", "proof.output = 'saved'")
    machine.run("run", "both")
    wait_for((machine.home / "begun").exists)


def transcript(machine, number):
    file = machine.state / f"runs/{number}/transcript.log"
    return file.read_text() if file.exists() else ""


def test_a_pipeline_changes_step_while_the_package_is_away(machine):
    installation = Installation(machine)
    begin_a_pipeline(machine)
    with installation.taken_away():
        machine.touch("go")
        wait_for(lambda: "first-2 completed" in transcript(machine, 1))
        wait_for(lambda: "second-3" in machine.run_ids())
        driver = next(p for p in machine.workers() if "actions.driver" in p.cmdline())
        tried = set()
        wait_for(lambda: tried.update(child.pid for child in driver.children()) or len(tried) > 2)
    assert machine.ended("both-1")["state"] == "completed"


def test_a_driver_that_cannot_load_is_started_again(machine):
    installation = Installation(machine)
    machine.action("job", "echo ran >> ran; echo saved", "proof.output = 'saved'")
    service = psutil.Process(machine.serve().pid)
    machine.ask("/self_test", "passed")
    wait_for(
        lambda: [
            p
            for p in service.children()
            if p.status() == psutil.STATUS_SLEEPING and p.cwd() == "/" and not p.open_files()
        ]
    )
    with installation.taken_away():
        machine.api.say("/run job")
        wait_for(lambda: "actions" in transcript(machine, 2))
    assert machine.ended("job-2")["state"] == "completed"
    assert (machine.home / "ran").read_text() == "ran\n"


def test_a_pipeline_changes_step_while_the_database_is_locked(machine):
    begin_a_pipeline(machine)
    with closing(sqlite3.connect(machine.state / "runvigil.db", timeout=30)) as other:
        other.execute("BEGIN IMMEDIATE")
        machine.touch("go")
        wait_for(lambda: "will go on: The database is locked" in transcript(machine, 1), 60)
    assert machine.ended("both-1")["state"] == "completed"


def test_a_drivers_own_status_is_never_given_as_the_workers(machine):
    machine.action("job", "sleep 600", "proof.output = 'saved'")
    psutil.Process(machine.json("run", "job")["pid"]).parent().send_signal(signal.SIGKILL)
    record = machine.ended("job-1")
    assert record["exit_code"] is None
    assert record["failure_reason"] == "its driver was killed by SIGKILL, and left no verdict"


def test_trouble_that_lasts_is_given_up_on_and_other_errors_are_not_waited_for(monkeypatch):
    def fail(error):
        tries.append(error)
        raise error

    tries = []
    with pytest.raises(PermissionError):
        retrying.keep_trying(fail, PermissionError())
    assert len(tries) == 1
    monkeypatch.setattr(retrying, "TROUBLE_TIMEOUT", 0.05)
    with pytest.raises(StoreBusy):
        retrying.keep_trying(fail, StoreBusy())
    assert len(tries) > 2
