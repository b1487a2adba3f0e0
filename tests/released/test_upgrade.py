"""The last release's keepers and drivers finish their runs under this one's package and service."""

import subprocess

import pytest

from tests.rig.installation import CHECKOUT, Installation, from_history
from tests.rig.machine import until, wait_for

RELEASE, COMMIT = "0.2.0", "9a2359e"
WAIT = f"touch $RUNVIGIL_RUN_ID.begun; {until('go')}"
SAVE = "echo saved | tee $RUNVIGIL_RUN_ID.tar"


@pytest.fixture
def installation(machine):
    source = from_history(COMMIT, machine.home / RELEASE)
    if source is None:
        pytest.skip(f"this clone lacks {RELEASE} ({COMMIT}): run git fetch --unshallow")
    machine.api.flood_control = False
    return Installation(machine, source)


def configure(machine, plain, proved, step):
    """Each is the script that runs after the upgrade."""
    machine.configure('[actions.line]\nsteps = ["first", "publish", "last"]')
    machine.action("plain", f"{WAIT}; {plain}")
    machine.action("proved", f"{WAIT}; {proved}", "proof.files = ['proved-*.tar']")
    machine.action("first", WAIT)
    machine.action("publish", "touch published", "confirm = true")
    machine.action("last", step, "proof.files = ['last-*.tar']\nproof.output = 'saved'")


def upgrade(machine, installation, old_service):
    installation.install(CHECKOUT)
    old_service.terminate()
    old_service.wait()
    machine.serve()


def upgrade_under_way(machine, installation):
    old_service = machine.serve()
    for action, run_id in {"plain": "plain-1", "proved": "proved-2", "line": "first-4"}.items():
        machine.api.say(f"/run {action}")
        wait_for((machine.home / f"{run_id}.begun").exists)
    machine.api.wait_confirmed()
    wait_for(lambda: not machine.rows("SELECT 1 FROM outbox WHERE sent_revision < revision"))
    [[old_schema]] = machine.rows("PRAGMA user_version")

    upgrade(machine, installation, old_service)
    machine.ask("/status", "plain-1", "proved-2", "line-3")
    assert machine.rows("PRAGMA user_version") > [(old_schema,)]

    machine.touch("go")
    question = machine.api.wait_message("is ready for its step publish", "first-4 completed")
    assert not (machine.home / "published").exists()
    machine.tap(question, "Yes", "Your answer is in")
    machine.ended("line-3")
    machine.drain()
    return {record["run_id"]: record["state"] for record in machine.json("status")["records"]}


def test_runs_that_succeed_are_completed_with_their_proof(machine, installation):
    configure(machine, plain="true", proved=SAVE, step=SAVE)
    states = upgrade_under_way(machine, installation)
    run_ids = ["plain-1", "proved-2", "line-3", "first-4", "publish-5", "last-6"]
    assert states == dict.fromkeys(run_ids, "completed")
    machine.api.wait_message("plain-1 completed")
    machine.api.wait_message("proved-2 completed", "proved-2.tar")
    machine.api.wait_message("line-3 completed", "last-6", "saved")
    assert not machine.api.matching("❌")


def test_runs_that_fail_are_told_once_each_with_their_cause(machine, installation):
    configure(machine, plain="exit 3", proved="true", step="echo saved")
    states = upgrade_under_way(machine, installation)
    failed = {run_id for run_id, state in states.items() if state == "failed"}
    assert failed == {"plain-1", "proved-2", "line-3", "last-6"}
    for alert in (
        ("plain-1 failed: exit 3",),
        ("proved-2 failed: no proof: no file matches proved-*.tar",),
        ("line-3 failed", "last-6", "no file matches last-*.tar"),
    ):
        # The message that told of the start is also edited to tell of the end.
        sent = [one for one in machine.api.matching(*alert) if "❌" in one.versions[0]]
        assert len(sent) == 1, alert


def test_a_pipeline_retries_its_step_and_cleans_up(machine, installation):
    machine.configure("[actions.line]\nsteps = ['blip']\nalways = ['tidy']")
    fails_once = f"test -e blip-2.begun || {{ {WAIT}; exit 1; }}"
    machine.action("blip", fails_once, "retries = 1\nretry_delay = '0.1s'")
    machine.action("tidy", "touch tidied")
    old_service = machine.serve()
    machine.run("run", "line")
    wait_for((machine.home / "blip-2.begun").exists)
    upgrade(machine, installation, old_service)
    machine.touch("go")
    assert machine.ended("line-1")["state"] == "completed"
    assert (machine.home / "tidied").exists()
    machine.drain()
    assert not machine.api.matching("❌")


def test_what_waits_goes_on_and_a_lock_that_is_held_stays_held(machine, installation):
    lock = "lock = 'Repo'"
    machine.configure(f"[actions.line]\nsteps = ['prune']\n{lock}")
    machine.action("backup", WAIT, lock)
    machine.action("prune", "echo $WHAT >> pruned", f"{lock}\nenv.WHAT = 'old snapshots'")
    machine.action("blip", "test -e go", "retries = 9\nretry_delay = '1s'")
    machine.action("verify", "true", "lock = 'repo'")
    machine.action("nightly", "true", "schedule = '@daily'")
    old_service = machine.serve()
    for verb in ("run backup", "run prune", "run line", "run blip", "pause nightly", "mute blip"):
        assert machine.run(*verb.split()).returncode == 0
    upgrade(machine, installation, old_service)
    assert machine.json("run", "verify")["waiting_for"].startswith("lock repo, after")
    machine.touch("go")

    def jobs():
        return {job["name"]: job for job in machine.json("jobs")["jobs"]}

    wait_for(lambda: [name for name, job in jobs().items() if job["health"] != "ok"] == ["nightly"])
    assert (machine.home / "pruned").read_text() == "old snapshots\n" * 2
    assert jobs()["nightly"]["paused"]
    assert jobs()["blip"]["muted_until"]
    machine.drain()
    assert not machine.api.matching("❌")


def test_a_run_that_waits_does_not_meet_settings_that_were_edited_too(machine, installation):
    machine.action("backup", WAIT, "lock = 'repo'")
    machine.action("clean", "echo rm -rf $DIR/ > ran", "lock = 'repo'\nenv.DIR = '/tmp/cache'")
    old_service = machine.serve()
    for action in ("backup", "clean"):
        machine.run("run", action)
    machine.file.write_text(machine.file.read_text().replace("DIR", "CACHE"))
    upgrade(machine, installation, old_service)
    machine.touch("go")
    machine.api.wait_message("clean-2 failed", "its settings changed")
    assert not (machine.home / "ran").exists()


def test_a_failure_that_a_process_of_0_1_0_waits_for_is_counted(machine):
    if (source := from_history("ee62cd9", machine.home / "0.1.0")) is None:
        pytest.skip("this clone lacks 0.1.0: run git fetch --unshallow")
    installation = Installation(machine, source)
    machine.action("backup", f"{WAIT}; exit 3")
    waiter = machine.spawn("run", "backup", "--wait", stderr=subprocess.PIPE)
    wait_for((machine.home / "backup-1.begun").exists)
    installation.install(CHECKOUT)
    assert machine.problems() == []
    machine.touch("go")
    waiter.stderr.readline()  # It has tried to record the end, or it has left.
    assert machine.problems() == [("failing", "backup")]
    waiter.communicate(timeout=30)
    assert waiter.returncode == 3
