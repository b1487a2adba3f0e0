"""The ledger in a state folder that is copied and put back."""

import shutil
import subprocess
import tempfile

import pytest

from tests.actions.ledger.rig import START
from tests.rig.backups import (
    SAVED,
    SAVED_OVER,
)


@pytest.fixture(autouse=True)
def _no_flood_control(api):
    api.flood_control = False


WORK = *START, "--checkpoint", "1h"


def test_the_log_of_a_killed_service_is_not_played_into_a_saved_copy(machine):
    machine.action("job", "true")
    SAVED_OVER.take(machine)
    service = machine.serve()
    machine.run("run", "job", "--wait")
    machine.run(*WORK)
    service.kill()
    service.wait()
    SAVED_OVER.put_back(machine)
    assert machine.json("work status")["sessions"] == []
    assert machine.rows("PRAGMA integrity_check") == [("ok",)]
    assert machine.rows("PRAGMA journal_mode") == [("wal",)]


def test_ids_go_on_in_a_copy_at_another_path_and_after_the_whole_folder_is_lost(machine):
    SAVED.take(machine)
    machine.run("exec", "true")
    machine.run(*WORK)
    with tempfile.TemporaryDirectory(dir=machine.home) as other:
        subprocess.run(["tar", "-xf", machine.home / "copy.tgz", "-C", other], check=True)
        there = machine.env | {"RUNVIGIL_STATE_DIR": other}
        assert "work-2" in machine.run(*WORK, env=there).stdout
        assert "exec-2" in machine.run("exec", "--json", "true", env=there).stdout
    shutil.rmtree(machine.state)
    assert machine.json("exec", "true")["run_id"] == "exec-2"


def test_work_that_was_open_in_the_copy_starts_no_action(machine, api):
    machine.configure("[work]\non_stall = 'report'")
    machine.action("report", "echo report >> ran")
    machine.run(*WORK, "--id", "told")
    machine.run(*WORK, "--id", "later")
    machine.rows("INSERT INTO work_errands (entry, at, kind, facts) VALUES (1, 1, 'report', '{}')")
    machine.rows("UPDATE work SET checkpoint_at = 1, interval = 0.1 WHERE id = 'later'")
    SAVED.take(machine)
    SAVED.put_back(machine)
    machine.serve()
    api.wait_message("later", "stalled")
    assert (machine.rows("SELECT 1 FROM work_errands"), machine.run_ids()) == ([], [])
