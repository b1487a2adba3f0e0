"""Finds and stops what a run left alive when its keeper did not.

A pid alone proves nothing, since it may have been given to another process. Nor does a heartbeat: a
copy of the state folder names the same processes as the original, whose they remain.
"""

import asyncio
import calendar
import os
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from actions.base import clock
from actions.catalogue.process_keys import StopSignal
from actions.keeper import files, processes, tree
from actions.keeper.processes import Process
from actions.keeper.tree import StopRequest, send
from actions.runs import launcher
from actions.runs.folder import Form, KeeperHeartbeat, RunFolder
from store.runs import Run

_RUN_ID, _RUNS_DIR = "RUNVIGIL_RUN_ID", "RUNVIGIL_RUNS_DIR"


class _Birthplace(Form):
    runs_dir: str | None = None
    """As the run's marker gives it. Without it, only a process of the run can tell."""


class _Signal(Form):
    stop_signal: StopSignal = "TERM"


class _HowToStop(Form):
    keeper: _Signal


async def stop(folder: RunFolder, run: Run) -> None:
    """This takes up to the grace of the run."""
    if run.boot != clock.now().boot:
        return  # Nothing outlives a reboot, and its pids now belong to others.
    with suppress(OSError):
        launcher.ask(folder, files.CANCEL)  # For a keeper that turns up late.
    # No thread is held through the grace, or a few stubborn runs would leave none for judging.
    steps = _stopping(folder, run)
    while pause := await asyncio.to_thread(next, steps, 0.0):
        await asyncio.sleep(pause)


def _stopping(folder: RunFolder, run: Run) -> Iterator[float]:
    orphans = _Orphans(folder, run)
    if not orphans.are_another_folders():
        with _holding_the_output_of(orphans.members()):
            yield from tree.stopping(
                orphans.members, orphans.groups, run.stop_grace, orphans.request()
            )


@contextmanager
def _holding_the_output_of(pids: list[int]) -> Iterator[None]:
    """Their reader is gone, so one that says that it cleans up would die of SIGPIPE first."""
    held: dict[int, int] = {}
    try:
        for stderr in (f"/proc/{pid}/fd/2" for pid in pids):
            with suppress(OSError):
                facts = os.stat(stderr)
                if stat.S_ISFIFO(facts.st_mode) and facts.st_ino not in held:
                    held[facts.st_ino] = os.open(stderr, os.O_RDONLY | os.O_NONBLOCK)
        yield
    finally:
        for pipe in held.values():
            os.close(pipe)


class _Orphans:
    """Those in the keeper's session, those with the run's marker, and their descendants."""

    def __init__(self, folder: RunFolder, run: Run) -> None:
        evidence = launcher.observe(folder)
        self._folder, self._heartbeat = folder, evidence.heartbeat
        self._marker = self._own_marker = launcher.marker(folder, run)
        self._living = processes.living()
        self._session = self._heartbeat.keeper if self._heartbeat else None
        in_session = [one for one in self._living.values() if one.session == self._session]
        if not evidence.locked and not any(map(self._proves_the_session, in_session)):
            self._session, in_session = None, []
        runs_dir = self._runs_dir_at_launch(in_session)
        self._is_in_place = runs_dir is not None and _is_same(Path(runs_dir), folder.path.parent)
        self._heartbeat_there: KeeperHeartbeat | None = None
        """What is now at the path where the run was begun, if this folder is elsewhere."""
        if runs_dir:
            self._marker = self._marker | {_RUNS_DIR: runs_dir}
        if runs_dir and not self._is_in_place:
            self._heartbeat_there = launcher.observe(
                RunFolder(Path(runs_dir, folder.path.name))
            ).heartbeat
        # Runs that were begun at the same path, one after the other, can have the same marker.
        self._born_from, other = _began(self._heartbeat), _began(self._heartbeat_there)
        self._born_before = other if other > self._born_from else float("inf")
        self._family = tree.Family(self._belongs)
        self._groups = {one.group for one in in_session}

    def are_another_folders(self) -> bool:
        if self._heartbeat is None:
            return self._marker != self._own_marker
        if self._session in self._living:
            # A keeper's open files follow its folder wherever it goes, unless it is deleted.
            with suppress(psutil.Error):
                held = [Path(file.path) for file in psutil.Process(self._session).open_files()]
                homes = [file.parent for file in held if file.name.startswith(files.RESULT)]
                homes += [file.parent for file in held if file.name == files.TRANSCRIPT]
                return bool(homes) and not _is_same(homes[0], self._folder.path)
        if self._is_in_place or (self._session is None and self._marker == self._own_marker):
            return False
        if self._heartbeat_there and self._heartbeat_there.keeper == self._heartbeat.keeper:
            return True
        # The original may have moved too. A write sets both times, and `cp -a` keeps only one.
        written = (self._folder.path / files.HEARTBEAT).stat()
        return written.st_ctime_ns != written.st_mtime_ns

    def request(self) -> StopRequest:
        worker = self._heartbeat.worker if self._heartbeat else None
        driver = worker.pid if worker and worker.is_a_driver else None
        spec = None
        with suppress(OSError):
            spec = self._folder.read(files.SPEC, _HowToStop)
        return StopRequest(spec.keeper.stop_signal if spec else "TERM", driver, self._session)

    def members(self) -> list[int]:
        self._living = processes.living()
        found = self._family.among(self._living)
        groups = {one.group for one in found if one.session == self._session}
        self._groups = groups or {group for group in self._groups if send([-group], 0)}
        if not self._groups:
            self._session = None  # Its id is free for a stranger.
        return [one.pid for one in found if one.pid != os.getpid()]

    def groups(self, _: list[int]) -> set[int]:
        """Only the session's, since a marker can be handed to a process in a stranger's group."""
        return self._groups

    def _belongs(self, process: Process) -> bool:
        if process.session == self._session:
            return True
        # One whose parent has the marker too is judged by that parent, which is older.
        return (
            self._born_from <= _in_order(process.birth) < self._born_before
            and carries(process.pid, self._marker)
            and not (process.parent in self._living and carries(process.parent, self._marker))
        )

    def _proves_the_session(self, process: Process) -> bool:
        worker = self._heartbeat.worker if self._heartbeat else None
        if worker is None:
            return False
        if heir := self._living.get(worker.pid or -1):
            return heir is process and heir.birth == worker.birth
        return process.group == worker.pid or carries(process.pid, {_RUN_ID: self._marker[_RUN_ID]})

    def _runs_dir_at_launch(self, in_session: list[Process]) -> str | None:
        with suppress(OSError):
            if (launch := self._folder.read(files.SPEC, _Birthplace)) and launch.runs_dir:
                return launch.runs_dir
        for process in in_session:
            environment = _environment(process.pid)
            if environment.get(_RUN_ID) == self._marker[_RUN_ID]:
                return environment.get(_RUNS_DIR)
        return None


def carries(pid: int, marker: dict[str, str]) -> bool:
    return marker.items() <= _environment(pid).items()


def is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def _environment(pid: int) -> dict[str, str]:
    try:
        return psutil.Process(pid).environ()
    except (psutil.Error, OSError):
        return {}


def _is_same(one: Path, other: Path) -> bool:
    try:
        return one.samefile(other)
    except OSError:
        return os.path.realpath(one) == os.path.realpath(other)


def _began(heartbeat: KeeperHeartbeat | None) -> float:
    with suppress(ValueError):
        return _in_order(heartbeat.worker.birth or "") if heartbeat and heartbeat.worker else 0
    return 0


def _in_order(birth: str) -> float:
    """/proc counts ticks since the boot, and `ps` gives a date in UTC."""
    return int(birth) if birth.isdigit() else calendar.timegm(time.strptime(birth))
