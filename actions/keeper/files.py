"""The run's folder as the keeper writes it. Later releases must go on understanding these files.

spec.json       the frozen run, written before the keeper is handed it
pulse.json      the claim on the run and its heartbeat; locked until the result is written
result.json     how the worker ended
transcript.log  the worker's stdout and stderr
verdict.json    a driver's own account; it makes the file, blank, once it has loaded
progress.json   what a driver reports while it works
cancel          asks the keeper to stop the run
spare-cancel    is renamed to that, which a disk with no inode left still allows
extend-*        each moves the deadline by one step
hold            while it is there the run waits: its deadline moves along, and it is not quiet
bell            wakes the keeper to look for a cancel, an extension or a hold
"""

import fcntl
import json
import os
import signal

from store.pinned import PinnedFolder, is_at

SPEC = "spec.json"
HEARTBEAT = "pulse.json"
RESULT = "result.json"
TRANSCRIPT = "transcript.log"
CANCEL = "cancel"
SPARE_CANCEL = "spare-cancel"
EXTEND = "extend-"
HOLD = "hold"
WAKEUP = "bell"
VERDICT = "verdict.json"
PROOF_OUTPUT = "proof-output.log"
PROGRESS = "progress.json"
SHARED = "shared"
"""A folder with copies of the proved files that are to be sent, each named by its position."""

RESTORED = signal.SIGWINCH
"""The signal that tells a keeper that a restore may have replaced its files."""

MOST_SHARED = 20
LARGEST_SHARED = 50_000_000

TROUBLE_TIMEOUT = 600.0
"""How long a run waits out trouble of runvigil's own, such as a full disk."""

# The heartbeat and the result are preallocated at the start, so that a full disk stops neither.
_ROOM = 1024


class Claim:
    """A keeper's exclusive hold on a run: the locked heartbeat file, and room for the result.

    Raises FileExistsError if another keeper has claimed the run.
    """

    def __init__(self, folder: PinnedFolder, heartbeat: dict[str, object]) -> None:
        self._folder = folder
        self._result_draft = f"{RESULT}.{os.getpid()}"
        draft = f"{folder.path}/{HEARTBEAT}.{os.getpid()}"
        try:
            # All that can fail comes before the claim, so that another keeper may still try.
            self._result = reserve(f"{folder.path}/{self._result_draft}", _ROOM)
            self._heartbeat = reserve(draft, _ROOM)
            fcntl.flock(self._heartbeat, fcntl.LOCK_EX)
            _overwrite(self._heartbeat, heartbeat)
            # It appears already locked, so no reader can take a new keeper for a dead one.
            os.link(draft, f"{folder.path}/{HEARTBEAT}")
        except OSError:
            _remove(f"{folder.path}/{self._result_draft}")
            raise
        finally:
            _remove(draft)

    def beat(self, heartbeat: dict[str, object]) -> None:
        try:
            _overwrite(self._heartbeat, heartbeat)
        except OSError:
            return  # A copy-on-write disk can be too full even for this. The deadline must hold.

    @property
    def is_in_place(self) -> bool:
        return is_at(self._heartbeat, f"{self._folder.path}/{HEARTBEAT}")

    def put_back(self, heartbeat: dict[str, object]) -> None:
        """Claim the run again after a restore, which may have left an unlocked heartbeat."""
        path = f"{self._folder.path}/{HEARTBEAT}"
        if not self.is_in_place:
            own = reserve(draft := f"{path}.{os.getpid()}", _ROOM)
            fcntl.flock(own, fcntl.LOCK_EX)
            _overwrite(own, heartbeat)
            os.rename(draft, path)
            os.close(self._heartbeat)
            self._heartbeat = own
        if not os.path.exists(path := f"{self._folder.path}/{self._result_draft}"):
            self._result = reserve(path, _ROOM)

    def conclude(self, result: dict[str, object]) -> None:
        """Write the result, and then release the lock."""
        try:
            self._result = reopened(self._result, f"{self._folder.path}/{self._result_draft}")
            _overwrite(self._result, result)
            folder = self._folder.path
            os.rename(f"{folder}/{self._result_draft}", f"{folder}/{RESULT}")
        finally:
            os.close(self._heartbeat)

    def make_durable(self) -> None:
        """Sync the result to disk.

        A power cut before this can leave it blank, which reads as none.
        """
        os.fsync(self._result)
        _remove(f"{self._folder.path}/{SPARE_CANCEL}")
        folder = os.open(self._folder.path, os.O_RDONLY)
        os.fsync(folder)
        os.close(folder)


def reserve(path: str, size: int) -> int:
    """Create a file and allocate its blocks, so that it can be rewritten on a full disk."""
    file = os.open(path, os.O_WRONLY | os.O_CREAT, 0o600)
    try:
        while size:
            size -= os.write(file, b" " * size)
    except OSError:
        os.close(file)
        raise
    return file


def reopened(file: int, path: str) -> int:
    """Return the reserved file, or open the copy that a restore has put in its place."""
    return file if is_at(file, path) or not os.path.exists(path) else os.open(path, os.O_WRONLY)


def _remove(path: str) -> None:
    try:
        os.unlink(path)
    except OSError:
        return  # It was not there, or stays and does no harm.


def _overwrite(file: int, facts: dict[str, object]) -> None:
    os.pwrite(file, json.dumps(facts).encode().ljust(_ROOM), 0)
