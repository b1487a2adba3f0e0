"""Background tasks of the event loop."""

import asyncio
import logging
from collections.abc import Coroutine
from typing import Any

log = logging.getLogger(__name__)


def raise_if_cancelled() -> None:
    """Raise a pending cancellation. In Python 3.11, a library's `wait_for` can swallow one."""
    if (task := asyncio.current_task()) and task.cancelling():
        raise asyncio.CancelledError


class Background:
    """Holds fire-and-forget tasks, and logs their errors.

    Use it only for work whose intent is already stored, so that the judge notices if it is lost.
    """

    def __init__(self) -> None:
        self.tasks: set[asyncio.Task[None]] = set()

    def start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self.tasks.add(task)
        task.add_done_callback(self._done)
        return task

    def _done(self, task: asyncio.Task[None]) -> None:
        self.tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log.warning("A background step failed: %r", error)
