"""What Claude leaves in the background: work is waited for, and an idle server is not."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from actions.agents.agent.idleness import Idleness
from actions.keeper import processes
from tests.actions.agents.stand_ins import claude_answers, prints

NO_PROCESS = 2**22 + 1
SERVER = "sleep 600 & echo $! > server"
SPINS = f"{sys.executable} -c 'import time\nwhile time.process_time() < 2: pass'"


def tasks(*kinds):
    listed = [{"task_type": kind, "description": "npm run dev"} for kind in kinds]
    return prints({"type": "system", "subtype": "background_tasks_changed", "tasks": listed})


@pytest.fixture
def turn(tmp_path):
    def take(*script):
        (claude := tmp_path / "claude").write_text("\n".join(["#!/bin/sh", *script]))
        claude.chmod(0o755)
        paths = {"PATH": f"{tmp_path}:{os.defpath}", "PYTHONPATH": str(Path(__file__).parents[4])}
        argv = [sys.executable, "-m", "tests.actions.agents.agent.hurried_turn"]
        transcript = subprocess.check_output(argv, cwd=tmp_path, env=paths, text=True, timeout=60)
        return (tmp_path / "answer").read_text(), transcript

    return take


def test_an_idle_server_is_stopped_and_the_result_before_that_stands(turn, tmp_path):
    new_turn = prints({"type": "system", "subtype": "init", "session_id": "session-1"})
    reacts = f"react() {{ {new_turn}; exit 143; }}; trap react TERM"
    answer, transcript = turn(reacts, SERVER, tasks("local_bash"), claude_answers("Up."), "wait")
    assert answer == "Up."
    assert transcript == "stopping a background command that was idle for 1 s: npm run dev\n"
    assert int((tmp_path / "server").read_text()) not in processes.living()


@pytest.mark.parametrize(
    ("kind", "work"),
    [
        ("local_bash", SPINS),
        ("local_bash", "sleep 2"),
        ("local_agent", f"{sys.executable} -c 'import time; time.sleep(2)'"),
    ],
    ids=["a test run", "a pause", "a sub-agent"],
)
def test_work_beside_the_server_is_waited_for(turn, kind, work):
    before = SERVER, tasks("local_bash", kind), claude_answers("Started.")
    answer, _ = turn(*before, work, tasks("local_bash"), claude_answers("It passed."), "wait")
    assert answer == "It passed."


def test_a_model_that_is_slow_to_reply_is_not_idle(turn):
    thinks = f"{sys.executable} -c 'import time; time.sleep(2)'"
    assert turn(SERVER, tasks("local_bash"), thinks, claude_answers("Up."), "wait")[0] == "Up."


@pytest.mark.parametrize(
    ("cpu_times", "idle_at"),
    [
        (lambda now: {NO_PROCESS: 3}, 65),
        (lambda now: {NO_PROCESS: now * 0.05}, 65),
        (lambda now: {NO_PROCESS: min(now, 200) * 0.3}, 260),
        (lambda now: {NO_PROCESS: 1 if now > 62 else 0}, 125),
        (lambda now: {NO_PROCESS + min(now, 100): 0}, 160),
    ],
    ids=["still", "polling", "working", "waking late", "starting small programs"],
)
def test_idleness_counts_from_the_last_sign_of_work(cpu_times, idle_at):
    now = 0
    idle = Idleness(lambda: cpu_times(now), now)
    while not idle.has_lasted(now):
        now += 1
    assert now == idle_at
