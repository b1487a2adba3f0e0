"""Runs file access off the event loop, since a path that the owner named may be a hung mount."""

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
    """The blocking form of `with_timeout`, for code that has no event loop to keep going."""
    if not wait([reading := _started(function, *args)], timeout=TIMEOUT).done:
        raise NoAnswer
    return reading.result()


def _started(function: Callable[..., T], *args: object) -> Future[T]:
    """Start a daemon thread.

    In the shared pool, a hung disk would starve the judge and block exit.
    """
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
    """Call a function on its own thread. Raise NoAnswer if it takes too long."""
    reading = on_its_own_thread(function, *args)
    await asyncio.wait([reading], timeout=TIMEOUT)
    if reading.cancel():
        raise NoAnswer
    return reading.result()
