"""How features take part in the service, each through its `bot/NAME/service.py`.

That module defines `start`. It may also define `mend` and `front`.

`start(app: App, loops: Loops) -> None`
    Adds the feature's loops. It is called once, as soon as the feature is in use. The loops then
    stay until the service stops, so they must rest if the feature leaves the settings.
`mend(settings: Settings) -> Refusal | None`
    Takes out of the settings what cannot be served here, such as for want of an extra, and returns
    why. It is called before a start, a reload and the service's installation.
`front(settings: Settings) -> Front`
    The front that stands in Telegram's place, if `settings.front` names the feature. It is called
    before there is a store.
"""

from collections.abc import Iterator, Mapping
from contextlib import AbstractAsyncContextManager
from typing import Any, Protocol

from actions import features
from actions.base import clock
from actions.base.refusal import Refusal
from actions.features import FEATURES
from actions.problems import faults
from bot.app import App
from bot.delivery.channel import Channel
from bot.service.loop import Loops, LoopStep
from bot.settings.model import Settings
from bot.texts.message import Message
from store import problems

LOOK_EVERY = 30.0
"""Only the fallback: a reload wakes the loader, and so does another process's commit."""


class Front(Protocol):
    """The side of the service that faces the operators: Telegram, or what stands in its place."""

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


class FeatureLoader:
    """Starts each feature when it comes into use, and ends the problems of one that has left."""

    def __init__(self, app: App, loops: Loops) -> None:
        self._app = app
        self._loops = loops
        self._started: set[str] = set()

    async def step(self) -> float:
        in_use = await self._app.features()
        for name, feature in FEATURES.items():
            if name not in self._started and (name in in_use or await self._has(feature.fault)):
                for part in features.parts("bot", "service", [name]):
                    part.start(self._app, self._loops)
                self._started.add(name)
            if name not in in_use and feature.problems:
                async with self._app.store.write() as tx:
                    await problems.set_aside(tx, feature.problems, clock.now().at)
        return LOOK_EVERY

    async def _has(self, fault: str | None) -> bool:
        """A feature that has left the settings must still end its fault."""
        return bool(fault and await faults.of(self._app.store.read, fault))


def mend(settings: Settings) -> Iterator[Refusal]:
    """Have each feature take out of the settings what it cannot serve, and yield why."""
    for part in features.parts("bot", "service", settings.features):
        if hasattr(part, "mend") and (refusal := part.mend(settings)):
            yield refusal


def front(settings: Settings) -> Front | None:
    """The front that a feature puts in Telegram's place, if any does."""
    parts = features.parts("bot", "service", [settings.front] if settings.front else [])
    return next((part.front(settings) for part in parts), None)
