"""The service's loops. Each repeats one step, and tries again if the step raises or hangs."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, suppress

from actions.base import clock
from actions.base.background import raise_if_cancelled
from actions.base.errors import PartlyFailed
from actions.base.refusal import Refusal
from actions.problems.faults import BROKEN_AFTER
from bot.delivery.pacing import backoff
from store.errors import StoreError

LoopStep = Callable[[], Awaitable[float]]
"""Does what is to be done, and returns how long it may rest unless woken."""

HUNG_AFTER = 120.0

log = logging.getLogger(__name__)


class Loop:
    def __init__(
        self, name: str, step: LoopStep, on_error: Callable[[], None] = lambda: None
    ) -> None:
        self.name = name
        self._step = step
        self._woken = asyncio.Event()
        self.failures = 0
        self.error: BaseException | None = None
        self.failing_since = 0.0
        self.works = False
        """Whether the latest step went well. False until the first has ended."""
        self._on_error = on_error

    @property
    def lasting_error(self) -> BaseException | None:
        has_hung = isinstance(self.error, TimeoutError)
        return self.error if self.failures >= BROKEN_AFTER or has_hung else None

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
        except PartlyFailed as partly:
            self._failed(partly.error)
            rest = min(partly.rest, backoff(self.failures))
        except (Exception, asyncio.CancelledError) as error:
            # A step that awaited something cancelled would otherwise end its loop without a word.
            raise_if_cancelled()
            self._failed(error)
            await asyncio.sleep(backoff(self.failures))
            return
        else:
            self.error, self.failures, self.works = None, 0, True
        raise_if_cancelled()
        with suppress(TimeoutError):
            async with asyncio.timeout(rest):
                await self._woken.wait()

    def _failed(self, error: BaseException) -> None:
        if repr(error) != repr(self.error):
            is_plain = isinstance(error, StoreError | Refusal) or getattr(error, "strerror", None)
            trace = None if is_plain else error
            log.error("The %s loop failed and goes on: %r", self.name, error, exc_info=trace)
        if not self.failures:
            self.failing_since = clock.now().at
        self.error, self.works = error, False
        self.failures += 1
        self._on_error()


class Loops:
    """The service's loops by name. Alarms name a loop that fails, and a reload wakes every loop."""

    def __init__(self, on_error: Callable[[], None]) -> None:
        self._on_error = on_error
        self._loops: dict[str, Loop] = {}
        self._group: asyncio.TaskGroup | None = None
        self._tasks: list[asyncio.Task[None]] = []
        self.after_any_commit: list[Callable[[], None]] = []
        self.after_an_outside_commit: list[Callable[[], None]] = []
        """Called when another process, such as a verb, has written to the store."""
        self.on_close = AsyncExitStack()
        """Unwound once every loop has ended."""

    def __iter__(self) -> Iterator[Loop]:
        return iter(self._loops.values())

    def add(self, name: str, step: LoopStep) -> Loop:
        loop = self._loops[name] = Loop(name, step, self._on_error)
        if self._group:
            self._tasks.append(self._group.create_task(loop.run()))
        return loop

    def wake(self, name: str) -> None:
        self._loops[name].wake()

    def start(self, group: asyncio.TaskGroup) -> None:
        """Run the loops in this group, also those that are added later."""
        self._group = group
        self._tasks = [group.create_task(loop.run()) for loop in self]

    def cancel(self) -> None:
        self._group = None
        for task in self._tasks:
            task.cancel()
