"""Runs a fleet's hub for as long as the settings have a `[fleet]` table. Without one, nothing."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from actions.base import clock
from actions.base.durations import HOUR
from actions.fleet import rollouts
from bot.app import App
from bot.fleet.settings import FleetSettings

if TYPE_CHECKING:
    from bot.fleet.hub import Hub

FLEET, REQUESTS = "fleet", "fleet requests"


class Hosting:
    def __init__(self, app: App, wake: Callable[[str], None]) -> None:
        self._app = app
        self._wake = wake
        self._hub: Hub | None = None
        self.steps = {FLEET: self._keep_the_hub, REQUESTS: self._forward}

    def after_a_commit(self, *, of_another_process: bool = False) -> None:
        if self._hub:
            self._wake(REQUESTS)
        if self._hub and of_another_process:
            self._wake(FLEET)

    async def close(self) -> None:
        hub, self._hub = self._hub, None
        if hub:
            await hub.close()

    async def _keep_the_hub(self) -> float:
        if (settings := self._app.settings.of(FleetSettings).fleet) is None:
            await self.close()
            return HOUR
        if self._hub is None:
            from bot.fleet.hub import Hub  # Late: it is the extra.

            self._hub = Hub(self._app, lambda: self._wake(FLEET), lambda: self._wake(REQUESTS))
            self._wake(REQUESTS)
        return await self._hub.step(settings)

    async def _forward(self) -> float:
        if not (self._hub and (settings := self._app.settings.of(FleetSettings).fleet)):
            return HOUR
        is_rolling_out = await rollouts.advance(self._app.store, settings.parallel, clock.now())
        return min(await self._hub.forwarding.step(), 1 if is_rolling_out else HOUR)
