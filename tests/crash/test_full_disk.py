"""A disk that is really full."""

import subprocess
import time

import pytest

from tests.rig.machine import until, wait_for
from tests.rig.small_disk import filled, on_a_small_disk

ALARM, ALL_CLEAR = "runvigil cannot do its job", "runvigil works again"
EVERY_SECOND = 'schedule = "* * * * * *"\noverlap = true'


def cases(*names):
    return pytest.mark.parametrize("case", names)


@cases("twice")
@on_a_small_disk
def test_the_deadline_holds_and_the_operator_hears_of_each_time_once(machine, case):
    api, fill = machine.api, "cat /dev/zero > state/filler"
    machine.action("job", f"{fill}; seq 10000; sleep 600", "timeout = 3\nheartbeat = 0.2")
    service = machine.serve()
    api.say("/run job")
    api.wait_message(ALARM, "the disk is full")
    wait_for((machine.state / "runs/1/result.json").exists)
    assert machine.workers() == []

    (machine.state / "filler").unlink()
    api.wait_message("job-1 failed: passed its 3 s deadline")
    api.wait_message("job-1 could not write its transcript")
    api.wait_message(ALL_CLEAR)
    machine.drain()
    assert len(api.matching(ALARM)) == 1

    with filled(machine.state):
        machine.ask("/status job-1", ALARM)
        machine.ask("/status", "cannot take commands", "the disk is full")
        service.kill()
        service.wait()
    assert machine.record("job-1")["state"] == "failed"
    assert machine.rows("PRAGMA integrity_check") == [("ok",)]
    machine.serve()
    wait_for(lambda: len(api.matching(ALL_CLEAR)) == 2)


@cases("blocks", "inodes")
@on_a_small_disk
def test_a_due_schedule_gives_one_alert_and_one_all_clear(machine, case):
    api = machine.api
    machine.serve()
    machine.ask("/status")
    with filled(machine.state, lacking=case):
        machine.action("job", "true", EVERY_SECOND)
        alert = api.wait_message(ALARM)
        assert "No space left" in alert.text or "disk is full" in alert.text
        assert "broken since" in machine.run("status").stdout
        assert "The service fails at" in machine.run("doctor").stdout
        assert list(machine.state.glob("runs/*")) == []
    api.wait_message(ALL_CLEAR)
    wait_for(machine.run_ids)
    assert (len(api.matching(ALARM)), len(api.matching(ALL_CLEAR))) == (1, 1)
    assert "broken since" not in machine.run("status").stdout


@cases("blocks", "inodes")
@on_a_small_disk
def test_cron_lines_that_cannot_be_recorded_are_counted_in_the_all_clear(machine, case):
    api = machine.api
    machine.serve()
    machine.ask("/status")
    with filled(machine.state, lacking=case):
        assert [machine.run("exec", "true").returncode for _ in range(2)] == [2, 2]
        api.wait_message(ALARM)
        assert list(machine.state.glob("runs/*")) == []
    api.wait_message(ALL_CLEAR, "exec true: 2 times")
    machine.drain()
    assert len(api.messages) == 3


@cases("0", "3")
@on_a_small_disk
def test_a_worker_with_a_proof_keeps_its_own_status(machine, case):
    machine.action("job", f"{until('go')}; echo saved; exit {case}", "proof.output = 'saved'")
    machine.run("run", "job")
    with filled(machine.state):
        machine.touch("go")
        wait_for((machine.state / "runs/1/result.json").exists)
    record = machine.record("job-1")
    assert (record["exit_code"], record["state"] == "completed") == (int(case), case == "0")


@cases("blocks", "inodes")
@on_a_small_disk
def test_a_pipeline_waits_for_room_and_goes_on(machine, case):
    machine.configure('[actions.both]\nsteps = ["first", "second"]')
    machine.action("first", f"touch begun; {until('go')}")
    machine.action("second", "echo saved", "proof.output = 'saved'")
    machine.run("run", "both")
    wait_for(lambda: (machine.home / "begun").exists() and machine.record(2)["started_at"])
    with filled(machine.state, lacking=case):
        machine.touch("go")
        wait_for(lambda: b"will go on" in (machine.state / "runs/1/transcript.log").read_bytes())
    assert machine.ended("both-1")["state"] == "completed"
    assert machine.run_ids() == ["both-1", "first-2", "second-3"]


@cases("blocks")
@on_a_small_disk
def test_a_service_that_cannot_start_says_so_once(machine, case):
    with filled(machine.state):
        assert [machine.run("serve").returncode for _ in range(2)] == [2, 2]
    machine.serve()
    machine.api.wait_message(ALL_CLEAR)
    assert len(machine.api.matching("runvigil cannot start")) == 1


@cases("blocks", "inodes")
@on_a_small_disk
def test_a_command_from_the_chat_waits_for_room(machine, case):
    machine.action("job", "true")
    machine.serve()
    machine.ask("/status")
    machine.drain()
    machine.rows("PRAGMA wal_checkpoint(RESTART)")  # The log then has room, and a folder has none.
    with filled(machine.state, lacking=case):
        machine.ask("/run job", ALARM, "the disk is full")
    machine.api.wait_message("job-1 completed")


@cases("read-only")
@on_a_small_disk
def test_a_disk_that_is_read_only_is_named_as_the_cause(machine, case):
    machine.run("status")
    subprocess.run(["mount", "-o", "remount,bind,ro", machine.state], check=True)
    assert case in machine.run("status").stderr
    assert machine.run("serve").returncode == 2
    machine.api.wait_message("runvigil cannot start", case)
    subprocess.run(["mount", "-o", "remount,bind,rw", machine.state], check=True)
    machine.serve()
    machine.api.wait_message(ALL_CLEAR)


@cases("job", "job-1", "1")
@on_a_small_disk
def test_a_cancel_at_the_terminal_needs_no_database(machine, case):
    machine.action("job", "sleep 600")
    machine.run("run", "job")
    with filled(machine.state, lacking="inodes"):
        assert "job-1 was asked to stop" in machine.run("cancel", case).stderr
        wait_for(lambda: not machine.workers())
    assert machine.ended("job-1")["state"] == "cancelled"


@cases("inodes")
@on_a_small_disk
def test_a_cancel_needs_no_room(machine, case):
    machine.action("job", "sleep 600")
    machine.serve()
    machine.run("run", "job")
    with filled(machine.state, lacking=case):
        machine.api.say("/cancel job-1")
        wait_for(lambda: not machine.workers())
    assert machine.ended("job-1")["state"] == "cancelled"


@cases("inodes")
@on_a_small_disk
def test_the_times_that_a_service_could_not_start_for_are_in_its_all_clear(machine, case):
    machine.action("job", "true", EVERY_SECOND)
    service = machine.serve()
    wait_for(machine.run_ids)
    service.terminate()
    service.wait()
    wait_for(lambda: not machine.keepers())
    with filled(machine.state, lacking=case):
        stopped = time.time()
        wait_for(lambda: machine.run("serve").returncode == 2 and time.time() > stopped + 2)
    machine.serve()
    machine.api.wait_message(ALL_CLEAR, "job: ")
    assert not machine.api.matching("missed while")
