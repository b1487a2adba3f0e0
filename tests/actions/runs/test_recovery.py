"""The state folder survives being handled: moved, copied, or its database lost or restored."""

import os
import shutil
import subprocess
import tarfile

import pytest

from actions.base import clock
from actions.base.durations import DAY
from actions.runs import recovery
from store import files
from store.database import open_store
from store.errors import WrongUser
from tests.rig.installation import CHECKOUT
from tests.rig.machine import TIMEOUT, until, wait_for
from tests.rig.running import owed

LOSS = "The database was lost"
PIPELINE = '[actions.both]\nsteps = ["job", "second"]'


def move_away(machine):
    (machine.state / "runvigil.db").rename(machine.home / "moved.db")


def move_all_away(machine):
    for file in machine.state.glob("runvigil.db*"):
        file.rename(machine.home / file.name)


def restore_an_older_copy(machine):
    with tarfile.open(machine.home / "older.tar.gz") as archive:
        (machine.home / "older.db").write_bytes(archive.extractfile("runvigil.db").read())
    (machine.home / "older.db").replace(machine.state / "runvigil.db")


LOSSES = pytest.mark.parametrize("lose", [move_away, move_all_away, restore_an_older_copy])


@LOSSES
def test_a_run_is_taken_up_again_and_the_loss_is_told_once(machine, api, lose):
    machine.action("early", "exit 4")
    machine.action("job", f"echo ran >> ran; {until('go')}; exit 3")
    service = machine.serve()
    machine.run("state", "save", "older.tar.gz")
    machine.run("run", "early", "--wait")
    api.wait_message("early-1 failed")
    machine.ask("/run job", "job-2")
    machine.drain()
    lose(machine)
    assert machine.json("run", "job")["run_id"] == "job-2"
    assert service.wait(TIMEOUT) == 2
    machine.serve()
    machine.touch("go")
    api.wait_message("job-2 failed: exit 3")
    machine.drain()
    assert (machine.home / "ran").read_text() == "ran\n"
    told = [len(api.matching(words)) for words in (LOSS, "early-1 failed", "cannot do its job")]
    assert told == [1, 1, 0]
    assert machine.rows("PRAGMA integrity_check") == [("ok",)]
    assert machine.record("early-1")["exit_code"] == 4


def test_a_failure_that_came_while_the_database_was_gone_is_told(machine, api):
    machine.action("job", f"{until('go')}; exit 3")
    machine.action("fine", "true")
    machine.run("run", "fine", "--wait")
    machine.run("run", "job")
    move_all_away(machine)
    machine.touch("go")
    wait_for(lambda: not machine.keepers())
    machine.serve()
    api.wait_message("job-2 failed: exit 3")
    api.wait_message(LOSS, "2 runs taken up", "0 still going, 1 failed")
    machine.drain()
    assert len(api.messages) == 2


def test_a_damaged_record_in_one_folder_keeps_no_other_run_from_being_taken_up(machine):
    machine.action("job", "exit 3")
    for _ in range(2):
        machine.run("run", "job", "--wait")
    spec = machine.state / "runs/1/spec.json"
    spec.write_text(spec.read_text().replace('"terminal"', '"termina1"'))
    move_all_away(machine)
    assert [each["run_id"] for each in machine.json("status")["records"]] == ["job-2"]


def test_a_loss_is_told_though_no_folder_shows_it(machine, api):
    service = machine.serve()
    move_away(machine)
    service.wait(TIMEOUT)
    machine.serve()
    api.wait_message(LOSS)


def test_a_loss_while_the_service_is_down_is_told_though_no_folder_shows_it(machine, api):
    service = machine.serve()
    service.terminate()
    service.wait(TIMEOUT)
    move_all_away(machine)
    machine.run("status")
    machine.serve()
    api.wait_message(LOSS)
    machine.drain()
    assert len(api.messages) == 1


@LOSSES
def test_a_pipeline_and_the_verb_that_waits_for_it_outlast_the_loss(machine, lose):
    machine.configure(PIPELINE)
    machine.action("job", f"touch begun; {until('go')}")
    machine.action("second", "true")
    machine.run("state", "save", "older.tar.gz")
    waiting = machine.spawn("run", "both", "--wait", stdout=subprocess.DEVNULL)
    wait_for((machine.home / "begun").exists)
    lose(machine)
    machine.touch("go")
    assert waiting.wait(TIMEOUT) == 0
    assert machine.rows("SELECT run_id, state FROM runs") == [
        (run_id, "completed") for run_id in ("both-1", "job-2", "second-3")
    ]


def test_the_folders_of_the_first_release_are_taken_up(machine):
    shutil.copytree(CHECKOUT / "tests/released/0.1.0/state/runs", machine.state / "runs")
    records = machine.json("status")["records"]
    assert len(records) == 6
    assert {record["state"] for record in records} >= {"completed", "failed"}


async def test_a_folder_that_holds_no_run_is_pruned_and_its_output_is_kept_a_while(store):
    runs = store.folder / "runs"
    for name in ("1", "2", "3", "notes of mine"):
        (runs / name).mkdir(parents=True)
    (runs / "2/spec.json").write_text("{}")
    (runs / "3/transcript.log").write_text("of an imported run")
    await recovery.sweep(store, pruned_before=clock.now().at - DAY)
    assert sorted(os.listdir(runs)) == ["3", "notes of mine"]
    await recovery.sweep(store, pruned_before=clock.now().at + DAY)
    assert os.listdir(runs) == ["notes of mine"]
    assert await owed(store) == []


@pytest.mark.parametrize(
    ("name", "keys"),
    [("job", ""), ("job", "proof.files = ['site/made']"), ("both", ""), ("branched", "")],
    ids=["plain", "proved", "pipeline", "worktree"],
)
def test_a_run_completes_in_a_state_folder_that_is_renamed(machine, repository, name, keys):
    home = machine.home
    branched = '[actions.branched]\nsteps = ["job", "second"]\nworktree = true\ncwd = "site"'
    machine.configure(f"{PIPELINE}\n{branched}")
    machine.action("job", f"touch ~/begun; {until('~/go')}; date | tee made > ~/site/made", keys)
    machine.action("second", "test -s made")
    waiting = machine.spawn("run", name, "--wait", stdout=subprocess.DEVNULL)
    wait_for((home / "begun").exists)
    machine.state.rename(home / "moved")
    machine.touch("go")
    assert waiting.wait(TIMEOUT) == 0
    machine.env["RUNVIGIL_STATE_DIR"] = str(home / "moved")
    assert machine.record(1)["state"] == "completed"
    assert not machine.state.exists()


def test_a_service_whose_folder_is_moved_says_that_it_stops(machine, api):
    service = machine.serve()
    machine.state.rename(machine.home / "moved")
    assert service.wait(TIMEOUT) == 2
    assert ["state folder was moved" in message.text for message in api.messages] == [True]
    assert "state folder was moved" in machine.log


def test_a_copy_saved_during_a_run_is_restored_whole(machine):
    machine.action("done", "echo kept")
    machine.action("job", "sleep 600")
    machine.serve()
    machine.run("run", "done", "--wait")
    machine.run("run", "job")
    assert machine.run("state", "save", "copy.tar.gz").returncode == 0
    assert (machine.home / "copy.tar.gz").stat().st_mode & 0o777 == 0o600
    (restored := machine.home / "restored").mkdir()
    subprocess.run(["tar", "-xf", machine.home / "copy.tar.gz", "-C", restored], check=True)
    machine.env["RUNVIGIL_STATE_DIR"] = str(restored)
    assert machine.run("log", "done-1").stdout == "kept\n"
    assert machine.record("job-2")["effective_state"] == "failed"


@pytest.mark.parametrize("place", ["state/copy", ".", "nowhere/copy"])
def test_a_copy_is_refused_where_it_cannot_go(machine, place):
    refused = machine.run("state", "save", place)
    assert (refused.returncode, refused.stderr.count("\n")) == (2, 1)


async def test_root_is_told_as_whom_to_run_it(store, monkeypatch):
    if os.geteuid() == 0:
        os.chown(store.folder / files.DATABASE, 65534, -1)
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    with pytest.raises(WrongUser, match=r"as that user \(sudo -u \S+"):
        async with open_store(store.folder):
            pass
