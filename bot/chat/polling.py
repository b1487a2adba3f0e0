"""Long polling: fetch, commit the effect, and only then advance."""

import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from actions.base import clock
from actions.problems import faults
from actions.problems.faults import POLLING
from bot.app import App
from bot.commands import dispatch
from bot.delivery.api import Api, ApiError, Contested, RetryAfter
from bot.delivery.pacing import backoff
from store import marks
from store.errors import StoreError

LONG_POLL = 25
CONTEST_IS_NEWS_AFTER = 10.0
"""A short 409 is normal after a restart, while Telegram still holds the old poll."""

log = logging.getLogger(__name__)

Take = Callable[[dict[str, Any], str], Awaitable[None]]
Excuse = Callable[[list[dict[str, Any]], StoreError], Awaitable[None]]
"""Is given each update once, if the store keeps it from being taken."""


class Polling:
    def __init__(
        self, app: App, api: Api, take: Take, excuse: Excuse, line_is_back: Callable[[], None]
    ) -> None:
        self._app = app
        self._api = api
        self._take = take
        self._excuse = excuse
        self._held_up: set[int] = set()
        self._line_is_back = line_is_back
        self._bot: object = None
        self._username = ""
        self._menu: dict[str, str] = {}
        self._offset: int | None = None
        self._failures = 0
        self._contested_since = self._contested_until = 0.0
        self._noted_at = -float("inf")
        self.works = False

    async def step(self) -> float:
        """One poll. Return how long to wait before the next."""
        try:
            await self._introduce()
            # After an error, a poll that does not wait tells quickly that the line is back.
            wait = LONG_POLL if self.works or self._is_contested else 0
            updates = await self._api.updates(self._offset, wait)
        except ApiError as error:
            return await self._failed(error)
        if self._bot is not self._api.bot:
            return 0  # The token changed while we waited.
        # Ids may start lower after a silent week, so an offset is sent only to confirm a batch.
        self._offset = None
        for place, update in enumerate(updates):
            try:
                if place == 0 and not self.works:  # Or a /status would say that polling is broken.
                    await self._succeeded()
                await self._take(update, self._username)
            except StoreError as error:
                fresh = [each for each in updates[place:] if each["update_id"] not in self._held_up]
                self._held_up = {each["update_id"] for each in updates}
                await self._excuse(fresh, error)
                raise
            self._offset = update["update_id"] + 1
        await self._succeeded()
        return 0

    @property
    def _is_contested(self) -> bool:
        return time.monotonic() < self._contested_until

    async def _introduce(self) -> None:
        if (bot := self._api.bot) is not self._bot:
            self._username = await self._api.username()
            self._bot, self._offset, self._menu = bot, None, {}
            log.info("Listening as @%s", self._username)
        menu = await dispatch.menu(self._app)
        if menu != self._menu:
            with suppress(ApiError):  # Commands work without a menu; the next poll tries again.
                await self._api.set_menu(menu)
                self._menu = menu

    async def _succeeded(self) -> None:
        if not self.works:
            self._line_is_back()
        if self._is_contested:
            return  # Two pollers take turns at failing, so one good poll proves nothing yet.
        if not self.works or time.monotonic() - self._noted_at > LONG_POLL - 1:
            async with self._app.store.write() as tx:
                await faults.note_success(tx, POLLING, clock.now().at)
                await marks.put(tx, *marks.LAST_GOOD_POLL, clock.now().at)
            self._noted_at = time.monotonic()
        self.works, self._failures = True, 0

    async def _failed(self, error: ApiError) -> float:
        self.works, now = False, clock.now().at
        self._failures += 1
        if self._failures <= faults.BROKEN_AFTER:
            log.warning("Polling failed: %s", error)
        async with self._app.store.write() as tx:
            is_news = isinstance(error, Contested) and self._contest() > CONTEST_IS_NEWS_AFTER
            headline = "Commands are not reaching runvigil" if is_news else None
            await faults.note_failure(tx, POLLING, str(error), now, headline=headline)
        return error.seconds if isinstance(error, RetryAfter) else backoff(self._failures)

    def _contest(self) -> float:
        """Note a 409, and return how long they have gone on. An outage before does not count."""
        now = time.monotonic()
        if not self._is_contested:
            self._contested_since = now
        self._contested_until = now + LONG_POLL - 1
        return now - self._contested_since
