"""The fleet in the service: a hub while the settings have `[fleet]`, or a machine's link."""

from typing import TYPE_CHECKING

from actions.base import clock
from actions.base.durations import HOUR
from actions.base.refusal import Refusal
from actions.fleet import rollouts
from actions.fleet.membership import LINK
from actions.problems import faults
from bot.app import App
from bot.fleet.settings import FleetSettings, check_extra
from bot.service.features import Front
from bot.service.loop import Loops
from bot.settings.model import Settings

if TYPE_CHECKING:
    from bot.fleet.hub import Hub


def start(app: App, loops: Loops) -> None:
    HubLoops(app, loops)


def mend(settings: Settings) -> Refusal | None:
    own = settings.of(FleetSettings)
    try:
        if own.fleet or settings.front:
            check_extra()
    except Refusal as refusal:
        own.fleet = None
        return refusal
    return None


def front(settings: Settings) -> Front:
    check_extra()
    from bot.fleet.link import Link  # Late: it needs the extra.

    return Link(settings.state_dir)


class HubLoops:
    """Opens and closes the hub as the settings change, and forwards requests while it is open."""

    def __init__(self, app: App, loops: Loops) -> None:
        self._app = app
        self._hub: Hub | None = None
        self._may_have_left = not app.settings.front
        self._keeping = loops.add("fleet", self._keep_the_hub)
        self._forwarding = loops.add("fleet requests", self._forward)
        loops.after_any_commit.append(self._forwarding.wake)
        loops.after_an_outside_commit.append(self._keeping.wake)
        loops.on_close.push_async_callback(self._close)

    async def _keep_the_hub(self) -> float:
        if self._may_have_left:  # A former machine's link will never work again.
            await faults.set_aside(self._app.store, LINK)
            self._may_have_left = False
        if (settings := self._app.settings.of(FleetSettings).fleet) is None:
            await self._close()
            return HOUR
        if self._hub is None:
            from bot.fleet.hub import Hub  # Late: it needs the extra.

            self._hub = Hub(self._app, self._keeping.wake, self._forwarding.wake)
            self._forwarding.wake()
        return await self._hub.step(settings)

    async def _forward(self) -> float:
        if not (self._hub and (settings := self._app.settings.of(FleetSettings).fleet)):
            return HOUR
        is_rolling_out = await rollouts.advance(self._app.store, settings.parallel, clock.now())
        return min(await self._hub.forwarding.step(), 1 if is_rolling_out else HOUR)

    async def _close(self) -> None:
        hub, self._hub = self._hub, None
        if hub:
            await hub.close()
