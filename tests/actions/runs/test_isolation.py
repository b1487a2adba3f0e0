"""Nothing of one run holds up another. A pipe with no writer plays a mount that does not answer."""

import asyncio
import os
import shutil
import signal
import threading

import pytest

from actions.catalogue.launch import Request
from actions.runs import launcher
from bot.settings import loading
from tests.rig.machine import RUNVIGIL, TIMEOUT, until, wait_for
from tests.rig.running import ended, finish

HANGS = {"env_file": ("hung", 'env_file = "hung"'), "cwd": ("site/.git/HEAD", 'cwd = "site"')}


def hang(machine, what):
    path, keys = HANGS[what]
    (machine.home / path).parent.mkdir(parents=True, exist_ok=True)
    os.mkfifo(machine.home / path)
    return machine.home / path, keys


@pytest.mark.parametrize("what", HANGS)
def test_chat_terminal_and_sigterm_work_while_a_path_hangs(machine, api, what):
    machine.action("stuck", "true", hang(machine, what)[1])
    machine.action("other", "exit 3")
    service = machine.serve()
    machine.ask("/run stuck", "stuck-1 triggered")
    machine.ask("/run other", "other-2 failed")
    assert machine.run("run", "other", "--wait").returncode == 3
    assert machine.record("stuck-1")["state"] == "triggered"
    service.terminate()
    assert service.wait(TIMEOUT) == 0


def test_doctor_names_a_path_that_hangs(machine):
    pipe, keys = hang(machine, "env_file")
    machine.action("stuck", "true", keys)
    examined = machine.run("doctor")
    assert examined.returncode == 1
    assert f"{pipe.name} does not answer" in examined.stdout


def test_a_disk_that_is_only_slow_gives_its_run_all_that_it_holds(machine, api):
    pipe, keys = hang(machine, "env_file")
    machine.action("slow", "echo $DB_PASSWORD; exit 3", f'{keys}\nshare_output = "tail"')
    machine.serve()
    machine.ask("/run slow", "slow-1 triggered")
    wait_for(machine.run_ids)
    (machine.home / "whole").write_text("DB_PASSWORD=opensesame\n")
    with pipe.open("w"):
        (machine.home / "whole").replace(pipe)
    assert "opensesame" not in api.wait_message("slow-1 failed: exit 3", "•••").text


async def test_only_that_run_fails_and_it_holds_one_thread_however_often_it_comes(
    machine, app, monkeypatch
):
    monkeypatch.setattr("actions.catalogue.launch.READ_TIMEOUT", 0.05)
    pipe, keys = hang(machine, "cwd")
    machine.action("stuck", "true", keys)
    assert "do not answer: check their mount" in (await finish(app, "stuck")).failure_reason
    daemons = sum(thread.daemon for thread in threading.enumerate())
    assert [(await finish(app, "stuck")).cause for _ in range(3)] == ["launch"] * 3
    assert sum(thread.daemon for thread in threading.enumerate()) <= daemons
    pipe.write_text("ref: refs/heads/main")


def test_a_retry_waits_for_the_orphans_of_a_lost_run_and_the_chat_does_not(machine, api):
    stubborn = f"trap '' TERM; echo start >> truth; {until('go')}; echo end >> truth"
    machine.action("job", stubborn, "stop_grace = 600")
    machine.serve()
    machine.ask("/run job", "job-1")
    wait_for((machine.home / "truth").exists)
    [keeper] = machine.keepers()
    keeper.send_signal(signal.SIGKILL)
    machine.tap(api.wait_message("job-1 failed"), "Retry", "job-2 triggered", "waiting for job-1")
    machine.ask("/run job", "job-2", "nothing new")
    machine.ask("/status", "1 waiting")
    machine.touch("go")
    assert machine.ended("job-2")["state"] == "completed"
    assert (machine.home / "truth").read_text().split() == ["start", "end"] * 2


async def test_a_keeper_that_fails_before_its_claim_gives_the_cause(machine, app, monkeypatch):
    machine.action("job", "true")
    app.adopt(loading.load(machine.file))
    job = app.settings.catalogue.launch("job").read()
    run = (await app.runner.trigger(job, Request("terminal"))).run
    app.folder(run).transcript.unlink()
    app.folder(run).transcript.mkdir()
    await asyncio.wait_for(app.runner.launch(run, job), TIMEOUT)
    assert (await ended(app, run)).failure_reason.endswith("could start: Is a directory")

    monkeypatch.setattr(launcher, "ENTRY_POINT", str(machine.home / "gone.py"))
    reason = (await finish(app, "job")).failure_reason
    assert "can't open file 'gone.py'" in reason
    assert str(machine.home) not in reason


def with_at_most(processes):
    """The limit does not bind root, so root's command gives up its real id and its exemption."""
    as_anyone = ["setpriv", "--ruid=54321", "--bounding-set=-sys_resource,-sys_admin"]
    return [*as_anyone * (os.getuid() == 0), "prlimit", f"--nproc={processes}"]


@pytest.mark.skipif(not shutil.which("prlimit"), reason="needs util-linux")
@pytest.mark.parametrize("verb", ["status", "cancel job-1"])
def test_at_the_process_limit_a_verb_gives_one_line_and_does_not_hang(machine, verb):
    machine.action("job", "sleep 600")
    machine.run("run", "job")
    outcomes = []
    for processes in range(1, 5):  # Each of its threads is in turn the one too many.
        machine.command = [*with_at_most(processes), RUNVIGIL]
        done = machine.run(*verb.split())
        outcomes.append((done.returncode, done.stderr))
    refusal = 2, "runvigil: The limit on processes is reached (ulimit -u). End some, or raise it.\n"
    assert outcomes[0] == refusal
    assert set(outcomes) <= {refusal, (0, "")}
