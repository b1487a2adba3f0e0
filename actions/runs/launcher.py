"""Starts and observes keepers. Nothing else knows that they run on this machine."""

import asyncio
import errno
import fcntl
import json
import os
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

from actions.base.masking import without_folders
from actions.keeper import files
from actions.runs.folder import TOLD, DriverVerdict, KeeperHeartbeat, Progress, Result, RunFolder
from actions.runs.judge import FolderEvidence
from store import wakeup
from store.database import Store
from store.runs import Run

ENTRY_POINT = str(Path(files.__file__).with_name("start.py"))

_OUR_OWN_SHORTAGE = {errno.EMFILE, errno.ENFILE, errno.ENOMEM}


class Launcher:
    """Starts keepers, and hands each its run over stdin. The service keeps a spare one ready."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._spare: subprocess.Popen[bytes] | None = None
        self._busy: list[subprocess.Popen[bytes]] = []

    def start_spare(self) -> None:
        """Make sure that a spare keeper is ready."""
        if self._spare is None or self._spare.poll() is not None:
            self.close()
            self._spare = _spawn()

    async def start(self, run: Run, environment: dict[str, str], is_piped: bool = False) -> str:
        """Hand a run to a keeper, and wait for its worker to start.

        Return the keeper's error, if any.
        """
        keeper = _spawn_with_our_streams() if is_piped else self._take_spare()
        self._busy.append(keeper)
        folder = RunFolder.of(self._store.folder, run.number)
        handover = {"folder": str(folder.path), "env": environment | marker(folder, run)}
        return await _hand_over(keeper, json.dumps(handover).encode())

    def _take_spare(self) -> subprocess.Popen[bytes]:
        self.start_spare()
        keeper, self._spare = self._spare, None
        assert keeper is not None
        return keeper

    def reap(self) -> None:
        self._busy = [keeper for keeper in self._busy if keeper.poll() is None]

    def close(self) -> None:
        """Stop the spare keeper. Those that have a run go on."""
        if self._spare:
            self._spare.kill()
            self._spare.communicate()
            self._spare = None


def observe(folder: RunFolder) -> FolderEvidence:
    """Read all the evidence in a run's folder."""
    try:
        names = os.listdir(folder.path)
        # The lock is tried before the result is read. The other way round, a keeper that finished
        # in between would seem to have died without one.
        claimed, locked = _try_lock(folder)
        result = folder.read(files.RESULT, Result)
        return FolderEvidence(
            claimed=claimed,
            locked=locked,
            cancel_asked=files.CANCEL in names,
            was_told=TOLD in names,
            heartbeat=folder.read(files.HEARTBEAT, KeeperHeartbeat) if claimed or result else None,
            result=result,
            progress=folder.read(files.PROGRESS, Progress),
            verdict=folder.read(files.VERDICT, DriverVerdict) if result else None,
        )
    except FileNotFoundError:
        return FolderEvidence(fault="is missing")
    except OSError as error:
        if error.errno in _OUR_OWN_SHORTAGE:
            raise
        return FolderEvidence(fault=f"cannot be read: {error.strerror}")


def ask(folder: RunFolder, request: str) -> None:
    """Leave a request for the keeper. It is an empty file, so that a full disk has room for it."""
    if request == files.CANCEL:
        with suppress(OSError):  # It is used up, or there never was one.
            (folder.path / files.SPARE_CANCEL).rename(folder.path / request)
    with suppress(FileNotFoundError, NotADirectoryError):  # The judge deals with a lost folder.
        (folder.path / request).touch()
    wakeup.wake(str(folder.path / files.WAKEUP))


def _spawn_with_our_streams() -> subprocess.Popen[bytes]:
    """Start a keeper with duplicates of our stdin and stdout. Its own are used for the handover."""
    with ExitStack() as stack:
        nowhere = stack.enter_context(open(os.devnull, "r+b"))
        copies = []
        for stream in (sys.stdin, sys.stdout):
            copies.append(fcntl.fcntl(stream or nowhere, fcntl.F_DUPFD_CLOEXEC, 3))
            stack.callback(os.close, copies[-1])
        return _spawn(*copies)


def _spawn(*piped: int) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-I", "-S", ENTRY_POINT, *map(str, piped)],
        pass_fds=piped,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env={name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ},
        start_new_session=True,
    )


async def _hand_over(keeper: subprocess.Popen[bytes], handover: bytes) -> str:
    stdin, stdout, stderr = keeper.stdin, keeper.stdout, keeper.stderr
    assert stdin is not None
    assert stdout is not None
    assert stderr is not None
    with suppress(BrokenPipeError), stdin:
        stdin.write(handover)
    loop, closed = asyncio.get_running_loop(), asyncio.Event()
    with stdout, stderr:
        loop.add_reader(stdout, closed.set)
        try:
            await closed.wait()
        finally:
            loop.remove_reader(stdout)
        said = stderr.read().decode(errors="replace").strip().rpartition("\n")[2]
    return without_folders(said)[:200]


def _try_lock(folder: RunFolder) -> tuple[bool, bool]:
    """Return whether a keeper has claimed the run, and whether it still holds it."""
    try:
        with open(f"{folder.path}/{files.HEARTBEAT}", "rb", buffering=0) as heartbeat:
            fcntl.flock(heartbeat, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False, False
    except BlockingIOError:
        return True, True
    return True, False


def marker(folder: RunFolder, run: Run) -> dict[str, str]:
    """The variables by which a run's processes are found, even after they leave its session."""
    return {
        "RUNVIGIL_RUN_ID": run.run_id,
        "RUNVIGIL_RUNS_DIR": os.path.realpath(folder.path.parent),
    }
