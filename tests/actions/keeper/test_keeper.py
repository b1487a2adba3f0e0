"""Real workers under real keepers, through the terminal, with no service running."""

import json
import os
import signal
import subprocess
import sys

import psutil
import pytest

from actions.keeper import files, processes, tree
from actions.runs.launcher import ENTRY_POINT
from store.pinned import PinnedFolder
from tests.rig.machine import is_running, until, wait_for


def finish(machine, script, keys=""):
    machine.action("job", script, keys)
    return machine.json("run", "job", "--wait")


def test_a_deadline_stops_the_whole_tree_even_a_child_that_left_its_session(machine):
    script = "sleep 600 & echo $!; setsid sleep 600 & echo $!; echo $$; wait"
    record = finish(machine, script, "timeout = 1.5")
    pids = [int(pid) for pid in machine.transcript(record).split()]
    assert len(pids) == 3
    assert not any(map(is_running, pids))
    assert record["state"] == "failed"
    assert "deadline" in record["failure_reason"]
    assert (machine.problems(), machine.untold()) == ([("failing", "job")], ["job"])


def test_a_deadline_stops_an_orphan_with_an_empty_environment(machine):
    record = finish(machine, "(env -i setsid sleep 600 & echo $!); sleep 600", "timeout = 1.5")
    assert not is_running(int(machine.transcript(record)))


@pytest.mark.parametrize("proof", ["", "proof.output = 'up'"], ids=["plain", "driven"])
def test_what_a_worker_leaves_behind_lives_on_and_may_still_write(machine, proof):
    record = finish(machine, f"({until('go')}; echo late; sleep 600) & echo up", proof)
    assert record["state"] == "completed"
    machine.touch("go")
    wait_for(lambda: machine.transcript(record) == b"up\nlate\n")
    wait_for(lambda: any(process.cmdline() == ["sleep", "600"] for process in machine.workers()))


def test_leftovers_are_stopped_when_the_action_says_so(machine):
    record = finish(machine, "setsid sleep 600 & echo $!", "leftovers = 'stop'")
    assert record["state"] == "completed"
    assert not is_running(int(machine.transcript(record)))


def test_a_worker_that_ignores_term_is_killed_and_the_reason_is_still_the_deadline(machine):
    record = finish(machine, "trap '' TERM; sleep 600", "timeout = 1\nstop_grace = 0.2")
    assert record["failure_reason"] == "passed its 1 s deadline"
    assert record["exit_code"] == -signal.SIGKILL
    assert machine.workers() == []


def test_a_worker_may_clean_up_during_its_grace(machine):
    script = "trap 'sleep 0.2 && echo cleaned; exit 0' TERM; sleep 600 & wait"
    record = finish(machine, script, "timeout = 1\nstop_grace = 20")
    assert machine.transcript(record) == b"cleaned\n"
    assert record["state"] == "failed"


def test_a_worker_that_reads_stdin_sees_its_end_at_once(machine):
    done = machine.run("exec", "--", "sh", "-c", "cat; echo read all", input="not for the worker")
    assert done.stdout == "read all\n"


@pytest.mark.parametrize(
    ("content", "mode", "reason"),
    [
        (None, 0, "command not found: job.sh"),
        ("#!/bin/sh\n", 0o644, "command not executable: job.sh (permission denied)"),
        ("echo hello\n", 0o755, "command not executable: job.sh (it has no #! line)"),
        ("#!/bin/sh\r\n", 0o755, "interpreter of job.sh not found"),
    ],
)
@pytest.mark.parametrize("proof", ["", "proof.files = ['x']"], ids=["plain", "driven"])
def test_a_command_that_cannot_start_fails_at_once(machine, content, mode, reason, proof):
    script = machine.home / "job.sh"
    if content:
        script.write_bytes(content.encode())
        script.chmod(mode)
    machine.configure(f'[actions.job]\ncommand = ["{script}"]\n{proof}')
    record = machine.json("run", "job")
    assert record["started_at"] is None
    assert record["failure_reason"].startswith(reason)
    assert str(machine.home) not in record["alert"]


def test_a_folder_that_is_gone_fails_the_run_at_once(machine):
    record = finish(machine, "true", "cwd = 'gone'")
    assert record["failure_reason"] == "cannot enter its folder (cwd): No such file or directory"
    assert record["started_at"] is None


def test_the_reason_names_the_signal(machine):
    assert finish(machine, "kill -SEGV $$")["failure_reason"] == "killed by SIGSEGV"


@pytest.mark.parametrize("proof", ["", "proof.output = 'Sig'"], ids=["plain", "driven"])
def test_a_worker_starts_with_default_signals_in_a_group_of_its_own(machine, proof):
    machine.configure(f'[actions.job]\ncommand = ["cat", "/proc/self/status"]\n{proof}')
    machine.spawn(
        "run", "job", "--wait", preexec_fn=lambda: signal.signal(signal.SIGQUIT, signal.SIG_IGN)
    ).wait()
    lines = machine.transcript(machine.record("job-1")).decode().splitlines()
    status = {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}
    ordinary_signals = (1 << 31) - 1
    assert int(status["SigIgn"], 16) & ordinary_signals == int(status["SigBlk"], 16) == 0
    assert status["NSpgid"] == status["NSpid"]


def test_the_heartbeat_moves_while_a_worker_is_silent(machine):
    machine.action("job", "sleep 600", "heartbeat = 0.1")
    first = machine.json("run", "job")
    assert first["state"] == "started"
    assert is_running(first["pid"])
    wait_for(lambda: machine.record("job-1")["heartbeat_at"] > first["heartbeat_at"])


def test_no_output_is_not_claimed_until_the_next_heartbeat(machine):
    machine.action("job", f"{until('go')}; echo hello; sleep 600", "heartbeat = '4m'")
    assert "no output" in machine.run("run", "job").stdout
    machine.touch("go")
    wait_for(lambda: "no output" not in machine.run("status", "--id", "job-1").stdout)


def test_a_python_workers_output_is_not_held_back(machine):
    talker = "import time; print('first line'); time.sleep(600)"
    record = machine.json("exec", "--detach", "--", sys.executable, "-c", talker)
    wait_for(lambda: machine.transcript(record) == b"first line\n")


@pytest.mark.parametrize("flood", ["yes | head -c 300000000", "head -c 100000000 /dev/zero"])
def test_a_flood_of_output_leaves_a_capped_transcript_and_a_true_result(machine, flood):
    record = finish(machine, f"echo head; {flood}; echo tail; exit 7")
    kept = machine.transcript(record)
    assert len(kept) <= 32_000_000
    assert kept.startswith(b"head\n")
    assert kept.endswith(b"tail\n")
    assert kept.count(b"bytes left out here") == 1
    assert record["exit_code"] == 7


def test_the_gap_counts_exactly_what_was_left_out(machine):
    machine.configure(top="transcript_limit = '10 kB'")
    kept = machine.transcript(finish(machine, "seq 100000"))
    whole = "".join(f"{n}\n" for n in range(1, 100001)).encode()
    head, _, rest = kept.partition(b"\n[runvigil: ")
    left_out, _, tail = rest.partition(b" bytes left out here]\n")
    assert whole == head + whole[len(head) :][: int(left_out)] + tail
    assert len(kept) <= 10_000


def test_a_run_outlives_the_terminal_that_waits_for_it(machine):
    waiter = machine.spawn("exec", "--", "sh", "-c", f"touch begun; {until('go')}; exit 3")
    wait_for((machine.home / "begun").exists)
    waiter.kill()
    machine.touch("go")
    assert machine.ended("exec-1")["exit_code"] == 3


def test_a_second_keeper_cannot_claim_a_run(machine):
    finish(machine, "echo ran >> count")
    handover = {"folder": str(machine.state / "runs/1"), "env": {}, "service_bell": os.devnull}
    second = subprocess.run(
        [sys.executable, "-I", "-S", ENTRY_POINT], input=json.dumps(handover).encode()
    )
    assert second.returncode != 0
    assert (machine.home / "count").read_text() == "ran\n"


def test_a_result_and_its_folder_are_both_synced(tmp_path, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda file: synced.append(os.fstat(file).st_ino))
    claim = files.Claim(PinnedFolder(str(tmp_path)), {})
    claim.conclude({"cause": "exit"})
    claim.make_durable()
    assert synced == [(tmp_path / files.RESULT).stat().st_ino, tmp_path.stat().st_ino]


def test_the_spec_holds_no_environment(machine):
    machine.env["INHERITED_TOKEN"] = "from-the-launcher"
    finish(machine, "true", "env = { API_KEY = 'from-the-settings' }")
    stored = b"".join(file.read_bytes() for file in machine.state.rglob("*") if file.is_file())
    assert b"from-the-" not in stored
    assert machine.api.token.encode() not in stored


def test_the_keeper_imports_only_the_standard_library_and_none_of_its_heavy_parts():
    command = [sys.executable, "-I", "-S", "-X", "importtime", ENTRY_POINT]
    log = subprocess.run(command, input="", capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "actions.keeper.supervision" in imported
    assert imported.isdisjoint({"dataclasses", "pathlib", "subprocess", "typing"})


@pytest.mark.parametrize("has_proc", [processes.HAS_PROC, False])
def test_processes_are_found_by_a_marker_in_their_environment(monkeypatch, has_proc):
    monkeypatch.setattr(processes, "HAS_PROC", has_proc)
    marker = {"RUNVIGIL_PROOF": os.urandom(8).hex()}
    with subprocess.Popen(["/bin/cat"], stdin=subprocess.PIPE, env=marker) as marked:
        assert wait_for(lambda: processes.carrying(marker)) == {marked.pid}
        assert not processes.carrying({"RUNVIGIL_PROOF": marker["RUNVIGIL_PROOF"][:-1]})


def test_without_proc_the_tree_is_read_from_ps(monkeypatch):
    monkeypatch.setattr(processes, "HAS_PROC", False)
    script = "setsid sleep 600 & echo $!; wait"
    with subprocess.Popen(["sh", "-c", script], stdout=subprocess.PIPE, process_group=0) as worker:
        stray = psutil.Process(int(worker.stdout.readline()))
        family = tree.Tree(worker.pid)
        assert set(family.members()) == {worker.pid, stray.pid}
        assert processes.birth(worker.pid)
        tree.stop(lambda: list(family.members()), 5, lambda _: worker.poll())
    assert not is_running(stray.pid)
