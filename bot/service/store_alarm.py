"""Tells once of each time that the store fails, and past the outbox, which is in the store."""

from collections.abc import Callable, Iterable
from contextlib import suppress

from actions import clock, health
from actions.clock import HOUR
from bot.app import App
from bot.chat.api import ApiError
from bot.chat.delivery import Delivery
from bot.service.loop import Loop
from bot.texts import news
from store import marks
from store.errors import StoreBusy, StoreError

LOOK_AGAIN = 5.0


class StoreAlarm:
    def __init__(self, app: App, delivery: Delivery, loops: Callable[[], Iterable[Loop]]) -> None:
        self._app = app
        self._delivery = delivery
        self._loops = loops
        self._has_told = False

    async def step(self) -> float:
        troubles = [loop.error for loop in self._loops() if _is_stuck_on_the_store(loop)]
        if troubles and not self._has_told:
            with suppress(ApiError):
                await self._delivery.tell_directly(news.store_trouble(str(troubles[0])))
                self._has_told = True
        elif not troubles and self._has_told:
            # A loop with nothing to write proves nothing. Only a commit shows that it is over.
            with suppress(StoreError):
                async with self._app.store.write() as tx:
                    await marks.put(tx, "service", "store mended", clock.now().at)
                self._has_told = False
        return LOOK_AGAIN if troubles or self._has_told else HOUR


def _is_stuck_on_the_store(loop: Loop) -> bool:
    if isinstance(loop.error, StoreBusy):
        return loop.failures >= health.BROKEN_AFTER
    return isinstance(loop.error, StoreError)
