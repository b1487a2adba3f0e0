"""Gives each notifier in the settings a loop of its own, so that one that hangs delays no other."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from actions.base import clock
from actions.base.durations import HOUR
from actions.problems import faults
from bot.app import App
from bot.delivery.delivery import Delivery
from bot.delivery.notifiers.notifier import Notifier
from bot.service.loop import Loop
from store import deliveries


@dataclass(frozen=True, slots=True)
class _Served:
    notifier: Notifier
    delivery: Delivery[None]
    loop: Loop
    task: asyncio.Task[None]


class Notifiers:
    def __init__(self, app: App, on_error: Callable[[], None]) -> None:
        self._app = app
        self._on_error = on_error
        self._served: dict[str, _Served] = {}

    @property
    def channels(self) -> list[Notifier]:
        return [served.notifier for served in self._served.values()]

    @property
    def deliveries(self) -> list[Delivery[None]]:
        return [served.delivery for served in self._served.values()]

    @property
    def loops(self) -> list[Loop]:
        return [served.loop for served in self._served.values()]

    async def step(self) -> float:
        """Follow the settings. Loops start first, since an alarm needs them if the store fails."""
        wanted = self._app.settings.notify
        await self.stop(*self._served.keys() - wanted)
        for name, settings in wanted.items():
            if (served := self._served.get(name)) is None:
                self._start(Notifier(name, settings))
            elif served.notifier.settings != settings:
                served.notifier.settings = settings
                served.notifier.retries.line_is_back()
                served.loop.wake()
        if (known := await deliveries.channels(self._app.store.read)) != {*wanted}:
            async with self._app.store.write() as tx:
                for name in wanted:
                    await deliveries.add_channel(tx, name)
                for name in known.difference(wanted):
                    await deliveries.drop_channel(tx, name)
                    await faults.note_success(tx, faults.of_a_channel(name), clock.now().at)
        return HOUR

    async def stop(self, *names: str) -> None:
        tasks = [self._served.pop(name).task for name in names]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def close(self) -> None:
        await self.stop(*self._served)

    def _start(self, notifier: Notifier) -> None:
        delivery = Delivery(self._app, notifier)
        loop = Loop(faults.of_a_channel(notifier.name), delivery.step, self._on_error)
        task = asyncio.create_task(loop.run())
        self._served[notifier.name] = _Served(notifier, delivery, loop, task)
