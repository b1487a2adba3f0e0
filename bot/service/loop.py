"""Repeats one step for ever. A step that raises or hangs is logged and tried again."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress

from bot.chat.pacing import backoff
from store.errors import StoreError

Step = Callable[[], Awaitable[float]]
"""Does what is to be done, and returns how long it may rest unless woken."""

HUNG_AFTER = 120.0

log = logging.getLogger(__name__)


class Loop:
    def __init__(self, name: str, step: Step) -> None:
        self._name = name
        self._step = step
        self._woken = asyncio.Event()
        self.failures = 0
        self.error: BaseException | None = None
        self.on_error: Callable[[], None] = lambda: None

    def wake(self) -> None:
        self._woken.set()

    async def run(self) -> None:
        while True:
            await self.turn()

    async def turn(self) -> None:
        self._woken.clear()
        try:
            async with asyncio.timeout(HUNG_AFTER):
                rest = await self._step()
        except (Exception, asyncio.CancelledError) as error:
            # A step that awaited something cancelled would otherwise end its loop without a word.
            if (task := asyncio.current_task()) and task.cancelling():
                raise asyncio.CancelledError from error
            if repr(error) != repr(self.error):
                trace = None if isinstance(error, StoreError) else error
                log.error("The %s loop failed and goes on: %r", self._name, error, exc_info=trace)
            self.error = error
            self.failures += 1
            self.on_error()
            await asyncio.sleep(backoff(self.failures))
            return
        self.error, self.failures = None, 0
        with suppress(TimeoutError):
            async with asyncio.timeout(rest):
                await self._woken.wait()
