"""The runs that are still alive after a restore has replaced or removed their folders."""

import os
import time
from contextlib import suppress
from pathlib import Path

import psutil

from actions.base import clock
from actions.keeper import files, processes
from actions.runs import launcher
from actions.runs.folder import RUNS, RunFolder

_ANSWER_WITHIN = 3.0


def reattach(state_dir: Path) -> list[str]:
    """Have their keepers put their files back. Return the ids of the runs that stay outside."""
    runs_dir, asked_at = Path(os.path.realpath(state_dir / RUNS)), clock.now().tick
    keepers, outside = _keepers_of(runs_dir), []
    for keeper in keepers.values():
        with suppress(psutil.Error):
            keeper.send_signal(files.RESTORED)
    for run_id, keeper in keepers.items():
        with suppress(psutil.Error):  # It has ended meanwhile.
            if not _comes_back(keeper, runs_dir, asked_at):
                outside.append(run_id)
    return sorted(outside)


def _keepers_of(runs_dir: Path) -> dict[str, psutil.Process]:
    """By run id. They are found by their workers, which carry the path that they were begun at."""
    keepers = {}
    for pid in processes.carrying({"RUNVIGIL_RUNS_DIR": str(runs_dir)}):
        with suppress(psutil.Error, KeyError):
            worker = psutil.Process(pid)
            parent = worker.parent()
            if parent and any(word.endswith("keeper/start.py") for word in parent.cmdline()):
                keepers[worker.environ()["RUNVIGIL_RUN_ID"]] = parent
    return keepers


def _comes_back(keeper: psutil.Process, runs_dir: Path, asked_at: float) -> bool:
    """A keeper follows a folder that was moved out of the way, and so stays with the original."""
    while True:
        held = (Path(file.path) for file in keeper.open_files())
        folder = next((file.parent for file in held if file.name == files.TRANSCRIPT), None)
        evidence = launcher.observe(RunFolder(folder)) if folder else None
        if evidence and evidence.result:
            return True  # Only what it has left running is alive.
        if folder and folder.parent != runs_dir:
            return False
        is_locked = evidence is not None and evidence.locked
        has_beaten = evidence and evidence.heartbeat and evidence.heartbeat.tick >= asked_at
        if (is_locked and has_beaten) or clock.now().tick > asked_at + _ANSWER_WITHIN:
            return is_locked
        time.sleep(0.01)
