"""Finds and stops what a run left alive when its keeper did not."""

import asyncio
import os
from contextlib import suppress

import psutil

from actions import clock, keepers
from actions.folder import Pulse, RunFolder
from actions.keeper import files, tree
from store.runs import Run


async def stop(folder: RunFolder, run: Run) -> None:
    """This takes up to the grace of the run."""
    if run.boot != clock.now().boot:
        return  # Nothing outlives a reboot, and its pids now belong to others.
    with suppress(OSError):
        (folder.path / files.CANCEL).touch()  # For a keeper that turns up late.
    known: list[psutil.Process] = []

    def members() -> list[int]:
        known[:] = filter(is_alive, known)
        known[:] = known or _processes_of(folder, run)
        return [process.pid for process in known]

    # No thread is held through the grace, or a few stubborn runs would leave none for judging.
    steps = tree.stopping(members, run.stop_grace)
    while pause := await asyncio.to_thread(next, steps, 0.0):
        await asyncio.sleep(pause)


def _processes_of(folder: RunFolder, run: Run) -> list[psutil.Process]:
    """A pid alone proves nothing, since it may have been given to another process."""
    evidence, marker = keepers.observe(folder), keepers.marker(folder, run).items()
    pulse = evidence.pulse
    found: dict[psutil.Process, None] = {}
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            is_keeper = pulse and evidence.locked and process.pid == pulse.keeper
            if (
                is_keeper
                or _in_workers_group(process, pulse)
                or marker <= process.environ().items()
            ):
                found |= dict.fromkeys([process, *process.children(recursive=True)])
    return [process for process in found if process.pid != os.getpid() and is_alive(process)]


def _in_workers_group(process: psutil.Process, pulse: Pulse | None) -> bool:
    if not pulse or not pulse.worker or not pulse.worker.pid:
        return False
    return (
        os.getpgid(process.pid) == pulse.worker.pid
        and os.getsid(process.pid) == pulse.keeper
        and tree.birth(pulse.worker.pid) in (pulse.worker.birth, None)
    )


def is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
