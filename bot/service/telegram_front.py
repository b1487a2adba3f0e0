"""Telegram as the service's front: polling for commands, and the channel for its messages."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from telegram.request import BaseRequest

from actions.runs import alarms
from bot.app import App
from bot.chat.intake import Intake
from bot.chat.polling import Polling
from bot.commands import dispatch
from bot.delivery.api import Api, ApiError, open_api
from bot.delivery.audience import Audience, alert_places
from bot.delivery.telegram_channel import TelegramChannel, tell_directly
from bot.service.loop import LoopStep
from bot.settings.model import Settings
from bot.settings.tables import Telegram
from bot.texts import alarms as texts
from bot.texts.message import Message
from store.errors import StoreError

TOKEN_TRIED_FOR = 5.0


class TelegramFront:
    def __init__(self, settings: Settings, api: Api) -> None:
        self._settings = settings.telegram
        self._api = api
        self._audience: Audience | None = None

    @asynccontextmanager
    async def serving(self, app: App) -> AsyncIterator[None]:
        self._app, self._audience = app, Audience(app)
        self._intake = Intake(app, self._api, self._audience)
        self._polling = Polling(app, self._api, self._take, self._excuse, self._line_is_back)
        self.channel = TelegramChannel(app, self._api, self._audience, dispatch.only_looks)
        self.steps: dict[str, LoopStep] = {"polling": self._polling.step}
        await self._audience.load()
        yield

    @property
    def works(self) -> bool:
        return self._polling.works and self.channel.works

    async def tell_directly(self, message: Message) -> None:
        places = self._audience.places if self._audience else alert_places(self._settings)
        await tell_directly(self._api, places, message)

    def adopt(self, settings: Settings) -> None:
        old, self._settings = self._settings, settings.telegram
        if (old.token, old.api_url) != (self._settings.token, self._settings.api_url):
            self._api.configure(self._settings)

    def after_a_commit(self) -> None:
        pass

    async def _excuse(self, updates: list[dict[str, Any]], error: StoreError) -> None:
        """Reply that the store is failing. Whoever asks after the alarm would get no answer."""
        if any(alarm.told == "yes" for alarm in alarms.raised(self._app.store.folder).values()):
            for place in {self._intake.heard_at(update) for update in updates}:
                with suppress(ApiError):
                    if place:
                        await self._api.send(place, texts.excuse(str(error)).fitted())

    async def _take(self, update: dict[str, Any], username: str) -> None:
        await self._app.reload()  # An operator who was removed a moment ago is not heard.
        await self._intake.take(update, username)

    def _line_is_back(self) -> None:
        self.channel.retries.line_is_back()
        self._app.store.on_commit()


@asynccontextmanager
async def open_telegram(
    settings: Settings, transport: BaseRequest | None
) -> AsyncIterator[TelegramFront]:
    async with open_api(settings.telegram, transport) as api:
        yield TelegramFront(settings, api)


async def accepts_the_token(settings: Telegram) -> bool | None:
    """Whether Telegram accepts the token, or None if it does not answer."""
    with suppress(ApiError, TimeoutError):
        async with asyncio.timeout(TOKEN_TRIED_FOR), open_api(settings) as api:
            return await api.username_if_accepted() is not None
    return None
