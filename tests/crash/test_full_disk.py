"""A disk that is really full: a small tmpfs, mounted where only this test can see it."""

import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.rig.bot_api import BotApi
from tests.rig.machine import Machine, wait_for

FILL = "cat /dev/zero > state/filler"
ALARM = "the disk is full"


def test_on_a_full_disk_the_deadline_holds_and_the_operator_hears_of_it_once(tmp_path):
    (tmp_path / "state").mkdir()
    mount = 'mount -t tmpfs -o size=4m tmpfs "$0" && exec "$@"'
    on_a_small_disk = ["unshare", "-Urm", "sh", "-c", mount, tmp_path / "state"]
    if subprocess.run(["env", *on_a_small_disk, "true"], capture_output=True).returncode:
        pytest.skip("private mounts are not permitted here")
    scenario = [sys.executable, "-m", __name__, tmp_path.resolve()]
    subprocess.run([*on_a_small_disk, *scenario], cwd=Path(__file__).parents[2], check=True)


def fill_the_disk_twice(machine, api):
    machine.action("job", f"{FILL}; seq 10000; sleep 600", "timeout = 3\nheartbeat = 0.2")
    service = machine.serve()
    api.say("/run job")
    api.wait_message(ALARM)
    wait_for((machine.state / "runs/1/result.json").exists)
    assert machine.workers() == []

    (machine.state / "filler").unlink()
    api.wait_message("job-1 failed: passed its 3 s deadline")
    api.wait_message("job-1 could not write its transcript")
    wait_for(lambda: machine.rows("SELECT 1 FROM marks WHERE name = 'store mended'"))
    machine.drain()
    assert len(api.matching(ALARM)) == 1

    seen = len(api.messages)
    subprocess.run(FILL, shell=True, cwd=machine.home, capture_output=True)
    api.say("/status job-1")
    api.wait_message(ALARM, after=seen)
    service.kill()
    service.wait()
    (machine.state / "filler").unlink()
    assert machine.record("job-1")["state"] == "failed"
    assert machine.rows("PRAGMA integrity_check") == [("ok",)]


if __name__ == "__main__":
    with BotApi() as api, closing(Machine(Path(sys.argv[1]), api)) as machine:
        fill_the_disk_twice(machine, api)
