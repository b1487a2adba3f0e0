"""Who gets a relay's result: a terminal that waits for it, or else the sender's session."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PUSH_PROMISED = "push-promised"
_AWAITED = "awaited"


@contextmanager
def awaiting(run_folder: Path) -> Iterator[None]:
    """While this holds the result is ours to show. If we are killed, it is pushed after all."""
    with (run_folder / _AWAITED).open("a") as file:
        fcntl.flock(file, fcntl.LOCK_SH)
        yield


def promise_a_push(run_folder: Path) -> None:
    """Whoever was promised one gets it, even if someone else waits for the same relay."""
    (run_folder / _PUSH_PROMISED).touch()


def is_awaited(run_folder: Path) -> bool:
    if (run_folder / _PUSH_PROMISED).exists():
        return False
    with (run_folder / _AWAITED).open("a") as file, suppress(BlockingIOError):
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return False
    return True
