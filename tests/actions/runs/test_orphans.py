"""A state folder stops its own orphans wherever it has gone, and never those of its original."""

import json
import os
import signal
import subprocess
import sys

import pytest

from tests.rig.backups import forget
from tests.rig.machine import is_running, wait_for

DAEMON = f"({sys.executable} -S -c 'import os, time; os.setsid(); print(os.getpid(), flush=True); "
DAEMON += "time.sleep(600)' &)"


class Started:
    """A run of `job` with a worker and a daemon."""

    def __init__(self, machine, script=f"{DAEMON}; exec sleep 600"):
        machine.configure()
        machine.action("job", script, "stop_grace = 0.2")
        machine.run("run", "job")
        folder = machine.state / "runs/1"
        self.daemon = int(wait_for((folder / "transcript.log").read_text))
        heartbeat = json.loads((folder / "pulse.json").read_text())
        self.keeper, self.worker = heartbeat["keeper"], heartbeat["worker"]["pid"]

    def lose_its_keeper(self):
        os.kill(self.keeper, signal.SIGKILL)
        wait_for(lambda: not is_running(self.keeper))

    @property
    def alive(self):
        return [is_running(self.worker), is_running(self.daemon)]


def copy(machine, flag="-a"):
    subprocess.run(["cp", flag, machine.state, machine.home / "copy"], check=True)
    return machine.home / "copy"


def judge(machine, state, verb=("check", "--mark-failed")):
    env = machine.env | {"RUNVIGIL_STATE_DIR": str(state)}
    assert "Traceback" not in machine.run(*verb, env=env).stderr
    [record] = json.loads(machine.run("status", "--json", env=env).stdout)["records"]
    assert record["completed_at"]


@pytest.mark.parametrize("keeper", ["alive", "dead"])
@pytest.mark.parametrize("how", ["cp -a", "cp -R", "cancel", "original renamed", "no marker"])
def test_a_copy_touches_no_process_of_its_original(machine, keeper, how):
    run = Started(machine, f"{DAEMON}; exec {'env -i' if how == 'no marker' else ''} sleep 600")
    if keeper == "dead":
        run.lose_its_keeper()
    state = copy(machine, "-R" if how == "cp -R" else "-a")
    if how == "original renamed":
        machine.state.rename(machine.home / "renamed")
    judge(machine, state, *([("cancel", "job-1")] if how == "cancel" else []))
    alive = [*run.alive, is_running(run.keeper)]
    os.kill(run.worker, signal.SIGKILL)
    assert alive == [True, True, keeper == "alive"]


def test_a_copy_in_the_place_of_its_original_leaves_a_living_keeper_its_run(machine):
    run = Started(machine)
    state = copy(machine)
    machine.state.rename(machine.home / "renamed")
    judge(machine, state.rename(machine.state))
    assert run.alive == [True, True]


def test_the_original_still_stops_its_orphans_once_it_has_been_copied(machine):
    run = Started(machine)
    run.lose_its_keeper()
    copy(machine)
    judge(machine, machine.state)
    assert run.alive == [False, False]


def test_a_renamed_folder_stops_its_orphans(machine):
    run = Started(machine)
    run.lose_its_keeper()
    judge(machine, machine.state.rename(machine.home / "renamed"))
    assert run.alive == [False, False]


@pytest.mark.parametrize("lost", ["earlier", "later"])
def test_two_runs_that_were_begun_at_one_path_under_one_id_are_told_apart(machine, lost):
    earlier = Started(machine)
    renamed = machine.state.rename(machine.home / "renamed")
    forget(machine)
    later = Started(machine)
    gone, other = (earlier, later) if lost == "earlier" else (later, earlier)
    gone.lose_its_keeper()
    judge(machine, renamed if lost == "earlier" else machine.state)
    assert (gone.alive, other.alive) == ([False, False], [True, True])


def test_a_spec_that_says_where_it_was_begun_leads_to_a_lone_daemon(machine):
    run = Started(machine)
    run.lose_its_keeper()
    os.kill(run.worker, signal.SIGKILL)
    spec = machine.state / "runs/1/spec.json"
    spec.write_text(json.dumps(json.loads(spec.read_text()) | {"runs_dir": str(spec.parents[1])}))
    judge(machine, copy(machine))
    assert is_running(run.daemon)
    judge(machine, machine.state.rename(machine.home / "renamed"))
    assert not is_running(run.daemon)
