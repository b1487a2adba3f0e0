import os
import signal

import psutil
import pytest

from actions.driver.search import Search
from tests.rig.machine import is_running, until, wait_for
from tests.rig.running import ended, finish, start


@pytest.mark.parametrize(
    ("script", "proof", "reason"),
    [
        ("true", "files = ['report.txt']", "report.txt was not written during this run"),
        ("chmod 600 report.txt", "files = ['*.txt']", "*.txt was not written during this run"),
        (": > report.txt", "files = ['report.txt']", "report.txt is empty"),
        ("date > a.tar; mkdir b.zip", "files = ['*.tar', '*.zip']", "no file matches *.zip"),
        ("true", "files = ['~/out/*.tar']", "no file matches *.tar"),
        ("echo nothing saved", r"output = 'id \d+'", r"the output has no match for id \d+"),
        ("true", "command = ['sh', '-c', 'exit 4']", "proof command sh failed: exit 4"),
        ("true", "command = ['./verify.sh']", "proof command not found: verify.sh"),
    ],
)
async def test_exit_0_without_proof_fails_and_names_what_is_missing(
    machine, app, script, proof, reason
):
    (machine.home / "report.txt").write_text("yesterday's")
    machine.action("job", script, f"proof.{proof}")
    run = await finish(app, "job")
    assert (run.state, run.exit_code, run.failure_reason) == ("failed", 0, f"no proof: {reason}")


@pytest.mark.parametrize(
    ("script", "proof", "artifact"),
    [
        ("date > new.tar; touch -t 200101010000 new.tar", "files = ['*.tar']", "new.tar"),
        ("date > {target}.tar", "files = ['{target}.tar']", "db.tar"),
        (r"printf 'ok: id \033[1m42\033[0m'", r"output = 'id \d+'", "id 42"),
        ("echo checked >&2", "command = ['true']", "verified by true"),
    ],
)
async def test_what_was_proved_becomes_the_artifact(machine, app, script, proof, artifact):
    (machine.home / "old.tar").write_text("yesterday's")
    machine.action("job", script, f"choices.target = ['db']\nproof.{proof}")
    run = await finish(app, "job", "db")
    assert (run.state, run.artifact) == ("completed", artifact)


async def test_output_that_the_transcript_cut_out_still_counts_as_proof(machine, app):
    machine.configure(top="transcript_limit = 2000")
    machine.action("job", "seq 20000; echo snapshot saved; seq 20000", "proof.output = 'snap.*'")
    run = await finish(app, "job")
    assert run.artifact == "snapshot saved"
    assert b"snapshot" not in app.folder(run).transcript.read_bytes()


def test_a_match_is_not_cut_short_where_a_read_ends():
    search = Search(r"pull/\d+")
    for piece in (b"see pull/1", b"23", b"4 now", b""):
        search.feed(piece)
    assert search.match == "pull/1234"


async def test_a_failed_worker_keeps_its_own_reason_and_is_not_proved(machine, app):
    machine.action("job", "exit 3", "proof.command = ['touch', 'checked']")
    run = await finish(app, "job")
    assert (run.exit_code, run.failure_reason) == (3, "exit 3")
    assert not (machine.home / "checked").exists()


async def test_the_proof_command_has_a_deadline(machine, app):
    machine.action("job", "true", "proof = { command = ['sleep', '600'], timeout = 0.2 }")
    run = await finish(app, "job")
    assert run.failure_reason == "no proof: proof command sleep passed its 0.2 s deadline"
    assert machine.workers() == []


async def test_a_cancelled_worker_is_heard_to_the_end_and_is_not_proved(machine, app):
    script = "trap 'echo last words; exit 0' TERM; touch ready; sleep 600 & wait"
    machine.action("job", script, "proof = { output = 'words', command = ['touch', 'checked'] }")
    run = await start(app, "job")
    wait_for((machine.home / "ready").exists)
    await app.runner.cancel(run, "a test")
    assert (await ended(app, run)).state == "cancelled"
    assert app.folder(run).transcript.read_text() == "last words\n"
    assert not (machine.home / "checked").exists()


async def test_the_pid_is_the_workers_and_a_killed_driver_takes_it_along(machine, app):
    machine.action("job", f"echo $$; {until('never')}", "proof.files = ['x']")
    run = await start(app, "job")
    worker = int(wait_for(app.folder(run).transcript.read_text))
    wait_for(lambda: machine.record("job-1")["pid"] == worker)
    os.kill(psutil.Process(worker).ppid(), signal.SIGKILL)
    assert (await ended(app, run)).failure_reason == "killed by SIGKILL"
    assert not is_running(worker)
