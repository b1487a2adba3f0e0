"""The run's folder as the keeper writes it. Later releases must go on understanding these files.

spec.json       the frozen run, written before the keeper is handed it
pulse.json      the claim on the run and its heartbeat; locked until the result is written
result.json     how the worker ended
transcript.log  the worker's stdout and stderr
cancel          asks the keeper to stop the run
extend-*        each moves the deadline by one step
bell            wakes the keeper to look for those two
"""

import fcntl
import os

from actions.keeper.lean import to_json

SPEC = "spec.json"
PULSE = "pulse.json"
RESULT = "result.json"
TRANSCRIPT = "transcript.log"
CANCEL = "cancel"
EXTEND = "extend-"
BELL = "bell"

# The pulse and the result get their room at the start, so that a full disk stops neither.
_ROOM = 1024


class Claim:
    """The right to run a run, which only one keeper ever gets. Raises FileExistsError."""

    def __init__(self, folder: str, pulse: dict[str, object]) -> None:
        self._folder = folder
        draft = f"{folder}/{PULSE}.{os.getpid()}"
        self._pulse = _reserve(draft)
        fcntl.flock(self._pulse, fcntl.LOCK_EX)
        _overwrite(self._pulse, pulse)
        try:
            # The pulse appears already locked, so no reader can take a new keeper for a dead one.
            os.link(draft, f"{folder}/{PULSE}")
        finally:
            os.unlink(draft)
        self._result = _reserve(f"{folder}/{RESULT}.draft")

    def beat(self, pulse: dict[str, object]) -> None:
        try:
            _overwrite(self._pulse, pulse)
        except OSError:
            return  # A copy-on-write disk can be too full even for this. The deadline must hold.

    def conclude(self, result: dict[str, object]) -> None:
        try:
            _overwrite(self._result, result)
            os.rename(f"{self._folder}/{RESULT}.draft", f"{self._folder}/{RESULT}")
        finally:
            os.close(self._pulse)

    def make_durable(self) -> None:
        """A power cut before this can leave a blank result, which reads as none."""
        os.fsync(self._result)
        folder = os.open(self._folder, os.O_RDONLY)
        os.fsync(folder)
        os.close(folder)


def _reserve(path: str) -> int:
    file = os.open(path, os.O_WRONLY | os.O_CREAT, 0o600)
    os.write(file, b" " * _ROOM)
    return file


def _overwrite(file: int, facts: dict[str, object]) -> None:
    os.pwrite(file, to_json(facts).ljust(_ROOM), 0)
