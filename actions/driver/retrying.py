"""Retries after errors that pass: a locked or replaced store, a full disk, an upgrade."""

from __future__ import annotations

import errno
import sys
import time
from collections.abc import Callable, Iterator

from actions.base.errors import GitError
from actions.driver.child import told_to_stop
from actions.keeper.files import TROUBLE_TIMEOUT
from store.errors import StoreError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import ParamSpec, TypeVar

    P = ParamSpec("P")
    T = TypeVar("T")

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT)
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 2.0


def keep_trying(attempt: Callable[P, T], *args: P.args, **options: P.kwargs) -> T:
    """Call `attempt` until it works or the time is up. It must be safe to repeat."""
    pauses = growing_pauses()
    while True:
        try:
            return attempt(*args, **options)
        except Exception as error:
            time.sleep(pause_after(error, pauses))


def pause_after(error: Exception, pauses: Iterator[float]) -> float:
    """How long to wait before the next try. Raises the error if there is to be none."""
    if not _may_pass(error) or (pause := next(pauses, None)) is None:
        raise error
    if pause == _FIRST_PAUSE:
        why = getattr(error, "strerror", None) or error
        print(f"runvigil: waiting, and will go on: {why}", file=sys.stderr, flush=True)
    return pause


def _may_pass(error: Exception) -> bool:
    if isinstance(error, GitError):
        return error.lacks_room
    if isinstance(error, OSError):
        return error.errno in _NO_ROOM
    return isinstance(error, StoreError | ImportError)


def growing_pauses() -> Iterator[float]:
    give_up, pause = time.monotonic() + TROUBLE_TIMEOUT, _FIRST_PAUSE
    while time.monotonic() < give_up and not told_to_stop.is_set():
        yield pause
        pause = min(2 * pause, _LONGEST_PAUSE)
