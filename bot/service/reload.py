"""Reloads the settings when their files change. A broken file leaves the old ones in force."""

import asyncio
import logging
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from actions.base import clock, owner_paths
from actions.base.durations import MINUTE
from actions.base.refusal import Refusal
from actions.jobs import renames
from actions.jobs.schedules import PUSH
from actions.runs.service_health import Fault
from bot.app import App
from bot.fleet import extra
from bot.notify.notifiers import notifier
from bot.notify.wording import wording
from bot.settings import loading
from bot.settings.loading import SettingsError
from bot.settings.model import Settings
from bot.texts import news
from store import outbox
from store.outbox import Notice

LOOK_EVERY = 2.0
SAVE_TAKES = 0.2
"""An editor may empty a file before it writes it. What looks broken gets this long to fix."""
LONGEST_PAUSE = 10 * MINUTE
"""Between looks at files that do not answer. Each look leaves a thread waiting for them."""

T = TypeVar("T")

log = logging.getLogger(__name__)


class SettingsChanged(Notice, kind="settings_changed", unwrapped=True):
    changes: dict[str, list[str]]


class SettingsBroken(Notice, kind="settings_broken"):
    problem: str


wording(SettingsChanged, despite_mutes=True)(lambda d, n: news.settings_changed(n.changes))
wording(SettingsBroken, despite_mutes=True)(lambda d, n: news.settings_broken(n.problem))


class Reload:
    def __init__(self, app: App, adopt: Callable[[Settings], None]) -> None:
        self._app = app
        self._adopt = adopt
        self._file = app.settings.file
        located = loading.locate(self._file)
        self._watched = located, located.with_name(".env")
        self._seen = self._signature()
        self._turn = asyncio.Lock()
        self._pause = self._paused_until = 0.0

    def insist(self) -> None:
        self._seen, self._paused_until = None, 0

    async def step(self) -> float:
        """Each update waits for this, so files that do not answer are left alone for a while."""
        if not (self._pause and self._turn.locked()):
            async with self._turn:
                if time.monotonic() >= self._paused_until:
                    await self._look()
        return LOOK_EVERY

    async def _look(self) -> None:
        try:
            if (signature := await self._read(self._signature)) != self._seen:
                await self._reload(signature)
            self._pause = 0
        except owner_paths.NoAnswer:
            self._pause = min(2 * (self._pause or LOOK_EVERY), LONGEST_PAUSE)
            self._seen, self._paused_until = None, time.monotonic() + self._pause
            await self._complain("the settings file or its .env does not answer: check the mount")

    async def _read(self, reading: Callable[[], T]) -> T:
        def read() -> T:
            try:
                return reading()
            finally:
                self._paused_until = 0  # A late answer means that the mount is back.

        return await owner_paths.with_timeout(read)

    async def _reload(self, signature: object) -> None:
        old = self._app.settings
        try:
            new = await self._read(lambda: loading.load(self._file))
            new.check_can_serve()
            if new.fleet:
                extra.check()
            await notifier.check({n: c for n, c in new.notify.items() if c != old.notify.get(n)})
            if new.state_dir != old.state_dir:
                raise Refusal("state_dir has changed", "Restart the service to move to it.")
        except owner_paths.NoAnswer:
            raise
        except (SettingsError, Refusal) as error:
            await asyncio.sleep(SAVE_TAKES)
            if await self._read(self._signature) == signature:
                await self._complain(
                    error.problem if isinstance(error, SettingsError) else str(error)
                )
                self._seen = signature
            return
        self._adopt(new)
        log.info("Settings reloaded")
        was_broken, self._app.settings_fault = self._app.settings_fault, None
        self._seen = signature
        if (changed := changes(old, new)) or was_broken:
            await self._post(SettingsChanged(changed))

    async def _complain(self, problem: str) -> None:
        known = self._app.settings_fault
        if known is None or problem != known.why:
            log.error("The settings were not reloaded: %s", problem)
            await self._post(SettingsBroken(problem))
            self._app.settings_fault = Fault(problem, known.since if known else clock.now().at)

    async def _post(self, notice: Notice) -> None:
        now = clock.now().at
        async with self._app.store.write() as tx:
            await outbox.post(tx, notice.addressed("settings", now, str(now)))

    def _signature(self) -> object:
        return [_version(file) for file in self._watched]


def changes(old: Settings, new: Settings) -> dict[str, list[str]]:
    before, after = old.actions, new.actions
    new_names = renames.between(renames.describe(before), renames.describe(after))
    before = {n: a for n, a in before.items() if n not in new_names}
    before |= {new_name: old.actions[name] for name, new_name in new_names.items()}
    found = {
        **_people("operators", old.telegram.operators, new.telegram.operators),
        **_people("viewers", old.telegram.viewers, new.telegram.viewers),
        "channels added": [name for name in new.notify if name not in old.notify],
        "channels changed": [n for n, c in new.notify.items() if old.notify.get(n, c) != c],
        "channels removed": [name for name in old.notify if name not in new.notify],
        "actions renamed": [f"{name} → {new_name}" for name, new_name in new_names.items()],
        "actions added": [name for name in after if name not in before],
        "actions changed": [n for n in after if n in before and before[n] != after[n]],
        "actions removed": [name for name in before if name not in after],
    }
    earlier = {new_names.get(name, name): rule for name, rule in old.timetable.items()}
    for name, rule in new.timetable.items():
        if str(earlier.get(name)) != str(rule) or before.get(name) != after.get(name):
            found["status push" if name == PUSH else f"schedule of {name}"] = [rule.in_words]
    return {what: names for what, names in found.items() if names}


def _people(role: str, were: list[int], are: list[int]) -> dict[str, list[str]]:
    return {
        f"{role} added": sorted(map(str, {*are} - {*were})),
        f"{role} removed": sorted(map(str, {*were} - {*are})),
    }


def _version(file: Path) -> object:
    try:
        facts = file.stat()
    except OSError:
        return None
    return facts.st_ino, facts.st_size, facts.st_ctime_ns
