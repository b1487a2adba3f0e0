"""Puts the service together, runs it, and takes it apart without touching a run."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from actions.base import clock, owner_paths
from actions.base.durations import HOUR
from actions.base.refusal import Refusal
from actions.health import spans
from actions.jobs import schedules
from actions.jobs.survey import Surveyor
from actions.jobs.timetable import LATE_LIMIT
from actions.problems import faults
from actions.runs import alarms, recovery, retention, service_lock
from actions.runs.alarms import Alarm
from bot.app import App, open_app
from bot.chat import replies
from bot.delivery.delivery import Delivery
from bot.service import features, logs, reload
from bot.service.alarm import Alarms, sound_before_exit, tell_before_exit
from bot.service.deadman import Deadman, SystemdNotifier
from bot.service.features import Front
from bot.service.judging import IDLE_TICK, Judging
from bot.service.loop import Loops
from bot.service.notifiers import Notifiers
from bot.service.reload import Reload, SettingsBroken, Startup, version_of
from bot.settings import last_good, lenient, loading
from bot.settings.loading import SettingsError
from bot.settings.model import Settings
from bot.texts import alarms as texts
from store import wakeup
from store.errors import StateFolderGone, StoreError, StoreReplaced, WrongUser

if TYPE_CHECKING:
    from telegram.request import BaseRequest

FINISH_WITHIN = 3.0
JUDGE_IS_STUCK_AFTER = 10.0
AFTER_A_COMMIT = 0.1
"""The health check's delay, so that a start or an alert that was committed goes first."""


class Service:
    def __init__(self, app: App, front: Front) -> None:
        self._app = app
        self._front = front
        self._systemd = SystemdNotifier()
        self._delivery = Delivery(app, front.channel)
        self._notifiers = Notifiers(app, self._on_error)
        self._judging = Judging(app)
        self._surveyor = Surveyor()
        self._reload = Reload(app, self._adopt)
        self._loops = Loops(self._on_error)
        self._features = features.FeatureLoader(app, self._loops)
        self._alarms = Alarms(
            app,
            front.tell_directly,
            lambda: [*self._loops, *self._notifiers.loops],
            lambda: self._notifiers.channels,
        )
        self._pruned_by = clock.now()
        steps = {
            "channels": self._notifiers.step,
            **front.steps,
            "delivery": self._delivery.step,
            "judging": self._judge,
            "schedules": self._keep_schedules,
            "health": self._keep_health,
            "confirmations": lambda: replies.withdraw_expired_confirmations(app),
            "reload": self._watch_the_settings,
            "retention": self._prune,
            "features": self._features.step,
            "cron lines": self._alarms.tell_unrecorded,
            "alarm": self._alarms.step,
            "dead-man": Deadman(app, self._systemd, self._all_works).step,
        }
        for name, step in steps.items():
            self._loops.add(name, step)
        app.reload = self._reload_now
        app.store.on_commit = self._after_a_commit
        logs.FORMATTER.hide(app.settings.secrets)

    async def begin(self, found: Startup | None) -> None:
        with suppress(StoreError):  # The first reload then finds the same.
            await self._reload.begin(found)
            if self._app.settings.front:
                telegrams = faults.POLLING, faults.DELIVERY, faults.ALERT_CHAT
                await faults.set_aside(self._app.store, *telegrams)

    async def run(self, stop: asyncio.Event) -> None:
        """Run until `stop` is set. If a loop should end, so does the service, with its error."""
        self._stop = stop
        await recovery.tell_a_noted_loss(self._app.store)
        with suppress(StoreError):  # Before Telegram takes what a new channel is to get as well.
            await self._notifiers.step()
        with suppress(StoreError):  # The features' loops are to start with the core's.
            await self._features.step()
        with self._listening():
            async with self._loops.on_close, asyncio.TaskGroup() as group:
                self._loops.start(group)
                self._systemd.notify("READY=1")
                await stop.wait()
                self._systemd.notify("STOPPING=1")
                await self._finish_what_is_begun()
                self._loops.cancel()
                for task in [*self._app.runner.background.tasks]:
                    task.cancel()
                await self._notifiers.close()
        self._app.runner.launcher.close()
        if self._folder_is_gone:
            settings, tell = self._app.settings, self._front.tell_directly
            await tell_before_exit(settings, texts.STATE_FOLDER_GONE, tell)
            raise StateFolderGone
        if self._app.store.was_replaced:
            recovery.note_a_loss(self._app.store)
            raise StoreReplaced

    def reload(self) -> None:
        self._reload.insist()
        self._loops.wake("reload")

    async def _finish_what_is_begun(self) -> None:
        """Wait briefly for sends and launches: a send cut short would have to be repeated."""
        with suppress(TimeoutError):
            async with asyncio.timeout(FINISH_WITHIN):
                await self._delivery.sending.acquire()
                for delivery in self._notifiers.deliveries:
                    await delivery.sending.acquire()
                if tasks := self._app.runner.background.tasks:
                    await asyncio.wait(tasks)

    @contextmanager
    def _listening(self) -> Iterator[None]:
        def woken() -> None:
            hints = wakeup.hints(pipe)
            if alarms.UNRECORDED in hints:
                self._loops.wake("cron lines")
            self._judging.hints |= hints
            self._loops.wake("judging")
            if not all(hint.isdecimal() for hint in hints):  # Not a keeper: someone has committed.
                self._after_a_commit()
                self._loops.wake("features")
                for callback in self._loops.after_an_outside_commit:
                    callback()

        pipe = wakeup.listen(str(self._app.store.folder / wakeup.SERVICE_WAKEUP))
        asyncio.get_running_loop().add_reader(pipe, woken)
        try:
            yield
        finally:
            asyncio.get_running_loop().remove_reader(pipe)
            os.close(pipe)

    def _after_a_commit(self) -> None:
        self._front.after_a_commit()
        self._loops.wake("delivery")
        self._loops.wake("health")
        for loop in self._notifiers.loops:
            loop.wake()
        for callback in self._loops.after_any_commit:
            callback()

    async def _judge(self) -> float:
        self._stop_without_a_store()
        return await self._judging.step()

    async def _watch_the_settings(self) -> float:
        self._stop_without_a_store()
        return await self._reload.step()

    async def _reload_now(self) -> None:
        await self._reload.step()
        await self._app.follow_renames()

    def _stop_without_a_store(self) -> None:
        if self._app.store.was_replaced or self._folder_is_gone:
            self._stop.set()

    @property
    def _folder_is_gone(self) -> bool:
        """Whether the state folder has gone. Verbs would go on in a new one that nobody serves."""
        folder = self._app.store.folder
        return folder != self._app.settings.state_dir or not folder.is_dir()

    def _on_error(self) -> None:
        self._stop_without_a_store()
        if not self._stop.is_set():
            self._loops.wake("alarm")

    def _adopt(self, settings: Settings) -> None:
        logs.FORMATTER.hide(settings.secrets)
        self._app.adopt(settings)
        self._front.adopt(settings)
        for loop in self._loops:
            loop.wake()

    async def _keep_schedules(self) -> float:
        settings = self._app.settings
        await self._app.follow_renames()
        await spans.record_clock_changes(self._app.store)
        rules = settings.timetable
        next_at = await schedules.step(self._app.runner, settings.catalogue, rules, clock.now().at)
        # Timers stand still while the machine sleeps, so the wall clock is looked at anew.
        return min(next_at - clock.now().at, LATE_LIMIT / 3)

    async def _keep_health(self) -> float:
        await asyncio.sleep(AFTER_A_COMMIT)
        watched = self._app.watched  # First, so that the store has these names or later ones.
        await self._app.follow_renames()
        return await self._surveyor.step(self._app.store, watched)

    async def _prune(self) -> float:
        self._pruned_by = retention.trusted_time(self._pruned_by, clock.now())
        store, settings, now = self._app.store, self._app.settings, self._pruned_by.at
        keeps = retention.own_keeps(settings.catalogue)
        has_more = await retention.prune(store, settings.keep, now)
        has_more |= await retention.prune_folders(store, keeps, now)
        has_more |= await retention.prune_copies(store)
        return 0.1 if has_more else min(HOUR, settings.keep, *keeps.values())

    def _all_works(self) -> bool:
        return (
            self._front.works
            and time.monotonic() - self._judging.ticked_at < IDLE_TICK + JUDGE_IS_STUCK_AFTER
            and not any(loop.error for loop in self._loops)
        )


@asynccontextmanager
async def open_service(
    settings: Settings, transport: "BaseRequest | None" = None, found: Startup | None = None
) -> AsyncIterator[Service]:
    settings.check_can_serve()
    async with AsyncExitStack() as stack:
        front = await _open_front(stack, settings, transport)
        try:
            app = await stack.enter_async_context(open_app(settings))
            stack.enter_context(service_lock.sole_service(settings.state_dir))
            await stack.enter_async_context(front.serving(app))
            await (service := Service(app, front)).begin(found)
            yield service
        except (StoreReplaced, StateFolderGone):
            raise
        except (StoreError, OSError) as error:
            await _tell_that_it_cannot_start(settings, front, error)
            raise


async def _open_front(
    stack: AsyncExitStack, settings: Settings, transport: "BaseRequest | None"
) -> Front:
    if front := features.front(settings):
        return front
    from bot.service.telegram_front import open_telegram  # Late: no other front loads its library.

    return await stack.enter_async_context(open_telegram(settings, transport))


async def _tell_that_it_cannot_start(settings: Settings, front: Front, error: Exception) -> None:
    """Alert once, however often the start fails. The first good start gives the all-clear."""
    if isinstance(error, WrongUser):
        return
    new = Alarm(alarms.STORAGE, [alarms.STARTING], alarms.cause_of(error), clock.now().at)
    await sound_before_exit(settings, new, front.tell_directly)


async def sound_without_a_service(settings: Settings, alarm: Alarm) -> None:
    async with AsyncExitStack() as stack:
        front = await _open_front(stack, settings, None)
        await sound_before_exit(settings, alarm, front.tell_directly)


async def prepare(given: Path | None) -> tuple[Settings, Startup]:
    """Load the settings to start on, which may be the last good ones. Raises if there are none."""
    version = None
    with suppress(owner_paths.NoAnswer):
        version = await owner_paths.with_timeout(version_of, loading.locate(given))
    try:
        loaded = last_good.load(given, is_the_service=True)
    except SettingsError as error:
        await _tell_of_broken_settings(lenient.readable_part(error).settings, error.problem)
        raise
    settings = loaded.settings
    settings.check_can_serve()
    served = last_good.last_served(given)
    trial = reload.TokenTrial(served)
    refusal = await reload.mend(settings, served, trial, is_running=False)
    if refusal and not service_lock.was_ever_served(settings.state_dir):
        raise refusal
    complaint = SettingsBroken.of(loaded.fault, refusal, at_a_start=True)
    return settings, Startup(version, trial, complaint)


async def _tell_of_broken_settings(readable: Settings, problem: str) -> None:
    """Alert if a service has run here before and none runs now, since it would be missed."""
    folder = readable.state_dir
    is_missed = service_lock.was_ever_served(folder) and not service_lock.is_served(folder)
    if is_missed and not readable.obstacles_to_serving:
        why = f"The settings file is broken: {problem}"
        with suppress(Refusal):
            await sound_without_a_service(
                readable, Alarm("settings", [alarms.STARTING], why, clock.now().at)
            )
