"""The lock that gives a state folder to one service, and shows others that it is there."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from actions.base.refusal import Refusal

SERVICE_LOCK = "serve.lock"

_held: set[Path] = set()
"""The state folders that this process serves. To open and close their lock would free it."""


@contextmanager
def sole_service(state_dir: Path) -> Iterator[None]:
    """Hold the state folder for one service. The lock ends with the process, however it ends."""
    with (state_dir / SERVICE_LOCK).open("a") as lock:
        try:
            fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            cause = "runvigil serve is already running on this state folder"
            raise Refusal(cause, "Stop that one first, or choose another state_dir.") from None
        _held.add(state_dir)
        try:
            yield
        finally:
            _held.discard(state_dir)


def is_served(state_dir: Path) -> bool:
    """Whether a service holds the lock, in this process or another."""
    if state_dir in _held:
        return True
    try:
        with (state_dir / SERVICE_LOCK).open("r+") as lock:
            os.lockf(lock.fileno(), os.F_TEST, 0)
    except (FileNotFoundError, NotADirectoryError):
        return False
    except OSError:
        return True
    return False


def was_ever_served(state_dir: Path) -> bool:
    """Whether a service has ever run here, which its lock file still shows."""
    return os.path.exists(state_dir / SERVICE_LOCK)
