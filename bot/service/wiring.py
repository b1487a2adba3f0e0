"""Puts the service together, runs it, and takes it apart without touching a run."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from typing import Any

from telegram.request import BaseRequest

from actions import clock, schedules, service_lock, upkeep
from actions.clock import HOUR
from actions.timetable import LATE_LIMIT, Rule
from bot.app import App, open_app
from bot.chat.api import Api, open_api
from bot.chat.audience import Audience
from bot.chat.delivery import Delivery
from bot.chat.intake import Intake
from bot.chat.polling import Polling
from bot.service import logs
from bot.service.deadman import Deadman, Systemd
from bot.service.ledger import Patrol
from bot.service.loop import Loop
from bot.service.reload import Reload
from bot.service.store_alarm import StoreAlarm
from bot.service.watch import IDLE_TICK, Watch
from bot.settings import Settings
from store import bell
from store.errors import StoreError

FINISH_WITHIN = 3.0
JUDGE_IS_STUCK_AFTER = 10.0


class Service:
    def __init__(self, app: App, api: Api) -> None:
        self._app = app
        self._api = api
        self._systemd = Systemd()
        self._audience = Audience(app)
        self._intake = Intake(app, api, self._audience)
        self._polling = Polling(app, api, self._take, self._line_is_back)
        self._delivery = Delivery(app, api, self._audience)
        self._watch = Watch(app)
        self._reload = Reload(app, self._adopt)
        self._patrol = Patrol(app, lambda: self._loops["errands"].wake())
        steps = {
            "polling": self._polling.step,
            "delivery": self._delivery.step,
            "judging": self._judge,
            "schedules": self._keep_schedules,
            "ledger": self._patrol.step,
            "errands": self._patrol.run_errands,
            "reload": self._look_at_the_files,
            "upkeep": self._prune,
            "store alarm": StoreAlarm(app, self._delivery, lambda: self._loops.values()).step,
            "dead-man": Deadman(app, self._systemd, self._all_works).step,
        }
        self._loops: dict[str, Loop] = {name: Loop(name, step) for name, step in steps.items()}
        for loop in self._loops.values():
            loop.on_error = self._loops["store alarm"].wake
        app.store.on_commit = self._loops["delivery"].wake
        logs.FORMATTER.hide(app.settings.secrets)

    async def run(self, stop: asyncio.Event) -> None:
        """If a loop ends all the same, so does the service, with that loop's error."""
        self._stop = stop
        await self._audience.load()
        with self._listening():
            async with asyncio.TaskGroup() as group:
                loops = [group.create_task(loop.run()) for loop in self._loops.values()]
                self._systemd.notify("READY=1")
                await stop.wait()
                self._systemd.notify("STOPPING=1")
                await self._finish_what_is_begun()
                for task in (*loops, *self._app.background):
                    task.cancel()
        self._app.runner.keepers.close()
        if self._app.store.was_replaced:
            raise StoreError("The database was removed or replaced. Start the service again.")

    def reload(self) -> None:
        self._reload.insist()
        self._loops["reload"].wake()

    async def _finish_what_is_begun(self) -> None:
        """A send cut short would have to be repeated."""
        with suppress(TimeoutError):
            async with asyncio.timeout(FINISH_WITHIN):
                await self._delivery.sending.acquire()
                if self._app.background:
                    await asyncio.wait(self._app.background)

    @contextmanager
    def _listening(self) -> Iterator[None]:
        def rung() -> None:
            hints = bell.hints(ear)
            self._watch.hints |= hints
            self._loops["judging"].wake()
            if not all(hint.isdecimal() for hint in hints):  # Not a keeper: someone has committed.
                self._loops["delivery"].wake()
                if self._patrol.is_idle:
                    self._loops["ledger"].wake()

        ear = bell.listen(str(self._app.store.folder / bell.SERVICE_BELL))
        asyncio.get_running_loop().add_reader(ear, rung)
        try:
            yield
        finally:
            asyncio.get_running_loop().remove_reader(ear)
            os.close(ear)

    async def _judge(self) -> float:
        self._stop_without_a_store()
        return await self._watch.step()

    async def _look_at_the_files(self) -> float:
        self._stop_without_a_store()
        return await self._reload.step()

    def _stop_without_a_store(self) -> None:
        if self._app.store.was_replaced:
            self._stop.set()

    async def _take(self, update: dict[str, Any], username: str) -> None:
        await self._reload.step()  # An operator who was removed a moment ago is not heard.
        await self._intake.take(update, username)

    def _line_is_back(self) -> None:
        self._delivery.setbacks.line_is_back()
        self._loops["delivery"].wake()

    def _adopt(self, settings: Settings) -> None:
        old, new = self._app.settings.telegram, settings.telegram
        logs.FORMATTER.hide(settings.secrets)
        self._app.adopt(settings)
        if (old.token, old.api_url) != (new.token, new.api_url):
            self._api.configure(new)
        for loop in self._loops.values():
            loop.wake()

    async def _keep_schedules(self) -> float:
        settings = self._app.settings
        rules = dict(settings.schedules)
        if push := settings.status_push:
            rules[schedules.PUSH] = Rule(settings.zone, push.cron, push.every)
        next_at = await schedules.step(self._app.runner, settings.catalogue, rules, clock.now().at)
        # Timers stand still while the machine sleeps, so the wall clock is looked at anew.
        return min(next_at - clock.now().at, LATE_LIMIT / 3)

    async def _prune(self) -> float:
        keep = self._app.settings.keep
        has_more = await upkeep.prune(self._app.store, keep, clock.now().at)
        return 0.1 if has_more else min(HOUR, keep)

    def _all_works(self) -> bool:
        return (
            self._polling.works
            and self._delivery.works
            and time.monotonic() - self._watch.ticked_at < IDLE_TICK + JUDGE_IS_STUCK_AFTER
            and not any(loop.error for loop in self._loops.values())
        )


@asynccontextmanager
async def open_service(
    settings: Settings, transport: BaseRequest | None = None
) -> AsyncIterator[Service]:
    settings.check_can_serve()
    async with AsyncExitStack() as stack:
        app = await stack.enter_async_context(open_app(settings))
        stack.enter_context(service_lock.sole_service(settings.state_dir))
        yield Service(app, await stack.enter_async_context(open_api(settings.telegram, transport)))
