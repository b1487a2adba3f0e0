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


class _LaunchPath(Form):
    runs_dir: str | None = None
    """The path in the run's marker. If it is missing, only a process of the run can tell."""


class _Signal(Form):
    stop_signal: StopSignal = "TERM"


class _StopSettings(Form):
    keeper: _Signal


async def stop(folder: RunFolder, run: Run) -> None:
    """Stop a run's orphans. This can take as long as its `stop_grace`."""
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
    if not orphans.belong_to_another_folder():
        with _holding_the_output_of(orphans.members()):
            yield from tree.stopping(
                orphans.members, orphans.groups, run.stop_grace, orphans.request()
            )


@contextmanager
def _holding_the_output_of(pids: list[int]) -> Iterator[None]:
    """Keep their output pipes open.

    With no reader, one that prints as it cleans up dies of SIGPIPE.
    """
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
    """A run's processes: those in its keeper's session or with its marker, and descendants."""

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

    def belong_to_another_folder(self) -> bool:
        """Whether this folder is a copy, and the processes belong to its original."""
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
            spec = self._folder.read(files.SPEC, _StopSettings)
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
        """The groups of the keeper's session.

        A process with the marker may be in a stranger's group.
        """
        return self._groups

    def _belongs(self, process: Process) -> bool:
        if process.session == self._session:
            return True
        # One whose parent has the marker too is judged by that parent, which is older.
        return (
            self._born_from <= _start_time(process.birth) < self._born_before
            and carries(process.pid, self._marker)
            and not (process.parent in self._living and carries(process.parent, self._marker))
        )

    def _proves_the_session(self, process: Process) -> bool:
        """Whether a process shows that the session is the run's, and its id was not reused."""
        worker = self._heartbeat.worker if self._heartbeat else None
        if worker is None:
            return False
        if same_pid := self._living.get(worker.pid or -1):
            return same_pid is process and same_pid.birth == worker.birth
        return process.group == worker.pid or carries(process.pid, {_RUN_ID: self._marker[_RUN_ID]})

    def _runs_dir_at_launch(self, in_session: list[Process]) -> str | None:
        with suppress(OSError):
            if (launch := self._folder.read(files.SPEC, _LaunchPath)) and launch.runs_dir:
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
        return _start_time(heartbeat.worker.birth or "") if heartbeat and heartbeat.worker else 0
    return 0


def _start_time(birth: str) -> float:
    """A process's start time as a number.

    /proc counts ticks since the boot, and `ps` gives a date.
    """
    return int(birth) if birth.isdigit() else calendar.timegm(time.strptime(birth))
