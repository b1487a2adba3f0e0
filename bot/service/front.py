"""The side of the service that faces its operators: Telegram, or a feature's front."""

from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager
from typing import Any, Protocol

from bot.app import App
from bot.delivery.channel import Channel
from bot.service.loop import LoopStep
from bot.settings.model import Settings
from bot.texts.message import Message


class Front(Protocol):
    @property
    def channel(self) -> Channel[Any]: ...

    @property
    def steps(self) -> Mapping[str, LoopStep]:
        """The steps of the front's own loops, by name."""

    @property
    def works(self) -> bool: ...

    def serving(self, app: App) -> AbstractAsyncContextManager[None]:
        """Attach the front to the app. Before this, only `tell_directly` may be used."""

    async def tell_directly(self, message: Message) -> None:
        """Send a message past the outbox, as when the store or delivery itself has failed."""

    def adopt(self, settings: Settings) -> None: ...

    def after_a_commit(self) -> None: ...
