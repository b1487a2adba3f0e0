"""Touches paths that the owner named away from the event loop: a mount may never answer."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

from actions.base.refusal import Refusal

TIMEOUT = 5.0

T = TypeVar("T")


class NoAnswer(Refusal):
    def __init__(self) -> None:
        super().__init__("A file or folder does not answer", "Check its mount, then try again.")


def on_its_own_thread(function: Callable[..., T], *args: object) -> asyncio.Future[T]:
    return asyncio.wrap_future(_started(function, *args))


def waiting_for(function: Callable[..., T], *args: object) -> T:
    """As `with_timeout`, where no event loop has other work."""
    if not wait([reading := _started(function, *args)], timeout=TIMEOUT).done:
        raise NoAnswer
    return reading.result()


def _started(function: Callable[..., T], *args: object) -> Future[T]:
    """Not in the shared pool: a hung disk would take the threads that judge runs, and the exit."""
    result: Future[T] = Future()
    result.set_running_or_notify_cancel()

    def work() -> None:
        try:
            result.set_result(function(*args))
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return result


async def with_timeout(function: Callable[..., T], *args: object) -> T:
    reading = on_its_own_thread(function, *args)
    await asyncio.wait([reading], timeout=TIMEOUT)
    if reading.cancel():
        raise NoAnswer
    return reading.result()
