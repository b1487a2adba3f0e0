"""Reloads the settings when their files change. A fault is one incident, until it is fixed."""

import asyncio
import logging
import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from pydantic import SecretStr

from actions.base import clock, owner_paths
from actions.base.durations import MINUTE
from actions.base.refusal import Refusal
from actions.jobs import renames
from actions.jobs.schedules import PUSH
from actions.problems import faults
from actions.problems.faults import SETTINGS
from bot.app import App
from bot.delivery.notifiers import notifier
from bot.service import features
from bot.settings import last_good, loading
from bot.settings.copies import Copies
from bot.settings.last_good import Loaded, SettingsFault
from bot.settings.loading import SettingsError
from bot.settings.model import Settings
from bot.texts import news
from store import lineage, outbox, problems
from store.files import DATABASE

LOOK_EVERY = 2.0
SAVE_TAKES = 0.2
"""An editor may empty a file before it writes it. What looks broken gets this long to fix."""
LONGEST_PAUSE = 10 * MINUTE
"""The longest wait between looks at files that hang. Each look leaves a thread waiting for them."""
LONGEST_RETRY = 2 * MINUTE
"""The longest wait between tries of an unchanged broken file, whose extra may be installed."""

_NOT_RELOADED = "The settings were not reloaded, and the last good ones stay in force"
_STARTED = "The settings file is broken, so runvigil has started on the last good settings"
_IN_PART = "A part of the settings was not reloaded, and the rest is in force"
_ADVICE = "Schedules and exec lines go on. An all-clear will follow once it is fixed."

T = TypeVar("T")

log = logging.getLogger(__name__)
TOKEN_REFUSED = Refusal(
    "telegram.token: Telegram refuses the new one", "Copy it from BotFather again."
)


@dataclass(frozen=True, slots=True)
class SettingsBroken:
    problem: str
    headline: str = _NOT_RELOADED

    @staticmethod
    def of(
        fault: SettingsFault | None, refusal: Refusal | None, *, at_a_start: bool = False
    ) -> "SettingsBroken | None":
        if fault:
            return SettingsBroken(fault.problem, _STARTED if at_a_start else _NOT_RELOADED)
        return SettingsBroken(str(refusal), _IN_PART) if refusal else None


class TokenTrial:
    """Holds on to the token that was served until Telegram has accepted another."""

    def __init__(self, served: Settings | None) -> None:
        self._served = served.telegram.token if served else None
        self._refused: SecretStr | None = None
        self.is_open = False
        """A new token is in force, and Telegram has not yet answered whether it is good."""

    async def mend(self, new: Settings) -> Refusal | None:
        token = new.telegram.token
        is_accepted = await self._verdict(new)
        self.is_open = is_accepted is None
        if is_accepted is False:
            self._refused = token
            new.telegram = new.telegram.model_copy(update={"token": self._served})
            return TOKEN_REFUSED
        if is_accepted:
            self._served = token
        return None

    async def _verdict(self, new: Settings) -> bool | None:
        """Whether Telegram accepts the new token. A first one is not tried: there is no other."""
        if new.front or self._served in (None, new.telegram.token):
            return True
        from bot.service.telegram_front import accepts_the_token  # Late: only Telegram needs it.

        verdict = await accepts_the_token(new.telegram)
        return False if verdict is None and new.telegram.token == self._refused else verdict


@dataclass(frozen=True, slots=True)
class Startup:
    version: object
    """The version of the settings files, taken before they were read."""
    trial: TokenTrial
    complaint: SettingsBroken | None = None


class Reload:
    def __init__(self, app: App, adopt: Callable[[Settings], None]) -> None:
        self._app = app
        self._adopt = adopt
        self._file = app.settings.file
        self._seen: object = None
        """The version of the files that was last loaded. With none, the first look loads them."""
        self._complaint: SettingsBroken | None = None
        self._trial = TokenTrial(app.settings)
        self._turn = asyncio.Lock()
        self._pause = self._paused_until = 0.0
        self._retry_after = self._retry_at = 0.0

    async def begin(self, found: Startup | None) -> None:
        """Tell of the fault that the start has found, or of the end of an earlier one."""
        found, changed = found or Startup(self._version(), self._trial), {}
        self._trial = found.trial
        before, now = last_good.last_served(self._file), self._app.settings.state_dir
        if before and before.state_dir != now and os.path.exists(before.state_dir / DATABASE):
            changed["state folder"] = ["another is in use, with its own history. Pauses hold"]
            async with self._app.store.write() as tx:  # The new path may be a typo.
                await lineage.take_over_from(tx, before.state_dir)
        await self._report(found.complaint, changed)
        self._note_the_copy()
        self._seen = found.version

    def insist(self) -> None:
        self._seen, self._paused_until = None, 0

    async def step(self) -> float:
        """Reload if need be. Each update waits for this, so files that hang get a pause."""
        if not (self._pause and self._turn.locked()):
            async with self._turn:
                if time.monotonic() >= self._paused_until:
                    await self._look()
        return LOOK_EVERY

    async def _look(self) -> None:
        try:
            is_unsettled = self._complaint is not None or self._trial.is_open
            is_due = is_unsettled and time.monotonic() >= self._retry_at
            if (version := await self._read(self._version)) != self._seen or is_due:
                await self._reload(version)
            self._pause = 0
        except owner_paths.NoAnswer:
            self._pause = min(2 * (self._pause or LOOK_EVERY), LONGEST_PAUSE)
            self._seen, self._paused_until = None, time.monotonic() + self._pause
            await self._report(SettingsBroken(last_good.NO_ANSWER), {})

    async def _read(self, reading: Callable[[], T]) -> T:
        def read() -> T:
            try:
                return reading()
            finally:
                self._paused_until = 0  # A late answer means that the mount is back.

        return await owner_paths.with_timeout(read)

    async def _reload(self, version: object) -> None:
        """With a fault too the settings may be new: a verb has seen good ones that we missed."""
        old, is_an_edit = self._app.settings, version != self._seen
        loaded = await self._read(self._load)
        new = loaded.settings
        refusal = await mend(new, old, self._trial, is_running=True)
        complaint = SettingsBroken.of(loaded.fault, refusal)
        if is_an_edit:
            self._retry_after = 0
        if is_an_edit and complaint:
            await asyncio.sleep(SAVE_TAKES)
            if await self._read(self._version) != version:
                return
        if new != old or (is_an_edit and not complaint):
            self._adopt(new)
            log.info("Settings reloaded")
        await self._report(complaint, changes(old, new))
        self._seen = version
        await self._read(self._note_the_copy)

    def _load(self) -> Loaded:
        """Where no copy could be kept, the settings in memory are the last good ones."""
        old = self._app.settings
        try:
            loaded = last_good.load(self._file, is_the_service=True, serving=old.state_dir)
        except SettingsError as error:
            return Loaded(old.model_copy(), last_good.fault_of(error))
        if problem := _obstacle_to_adopting(old, loaded.settings):
            return Loaded(old.model_copy(), loaded.fault or SettingsFault(problem, clock.now().at))
        return loaded

    async def _report(
        self, complaint: SettingsBroken | None, changed: dict[str, list[str]]
    ) -> None:
        """The incident is in the store, so that a restart neither repeats it nor forgets it."""
        known = await faults.of(db := self._app.store.read, SETTINGS)
        if known and known.reason == str(TOKEN_REFUSED) and self._trial.is_open:
            # No answer, no all-clear.
            complaint = complaint or SettingsBroken(str(TOKEN_REFUSED), _IN_PART)
        if complaint and not (self._complaint and self._complaint.problem == complaint.problem):
            log.error(
                "The settings have a fault, and the last good ones stay: %s", complaint.problem
            )
        self._complaint = complaint
        self._retry_after = min(2 * (self._retry_after or LOOK_EVERY), LONGEST_RETRY)
        self._retry_at = time.monotonic() + self._retry_after
        # What an exec line could not read is mended too, but for an env_file that is still named.
        own = ascii(str(self._file))
        keys = "", own, None if self._app.settings.defaults.env_file else f"env_file of {own}"
        every = [] if complaint else await problems.about(db, faults.subject_of(SETTINGS))
        fixed = [each.key for each in every if each.key in keys]
        if changed or fixed or (complaint and complaint.problem != (known and known.reason)):
            now, how = clock.now().at, "Settings reloaded: all clear, the file is good again"
            async with self._app.store.write() as tx:
                if changed:
                    note = news.SettingsChanged(changed)
                    await outbox.post(tx, note.addressed("settings", now, str(now)))
                if complaint:
                    words = {"headline": complaint.headline, "advice": _ADVICE}
                    await faults.note(tx, faults.fault(SETTINGS, complaint.problem, now, **words))
                for key in fixed:
                    await faults.note_success(tx, SETTINGS, now, how, key)

    def _note_the_copy(self) -> None:
        Copies(loading.locate(self._file)).name_in(self._app.store.folder)
        if not (self._complaint or self._trial.is_open):
            last_good.note_served(self._file, self._app.settings)

    def _version(self) -> object:
        return version_of(loading.locate(self._file))


def _obstacle_to_adopting(old: Settings, new: Settings) -> str | None:
    if obstacles := new.obstacles_to_serving:
        return str(obstacles[0])
    return last_good.STATE_DIR_CHANGED if new.state_dir != old.state_dir else None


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
    gone = [name for name in earlier if name not in new.timetable]
    found = {"no longer scheduled": ["the status push" if n == PUSH else n for n in gone], **found}
    return {what: names for what, names in found.items() if names}


def _people(role: str, were: list[int], are: list[int]) -> dict[str, list[str]]:
    return {
        f"{role} added": sorted(map(str, {*are} - {*were})),
        f"{role} removed": sorted(map(str, {*were} - {*are})),
    }


def version_of(file: Path) -> object:
    """Differs once the settings file or its `.env` has changed."""
    found = {}
    for each in (file, loading.dotenv_beside(file)):
        with suppress(OSError):
            facts = each.stat()
            found[each] = facts.st_ino, facts.st_size, facts.st_ctime_ns
    return found


async def mend(
    new: Settings, old: Settings | None, trial: TokenTrial, *, is_running: bool
) -> Refusal | None:
    """Change `new` so that it can be served, and return what was wrong first.

    Only a service can try the token, the channels and the extras. One that fails stays as it was,
    and the rest comes into force. `old` were served last. Unless they are running, an extra may
    have gone since.
    """
    refusals = [
        await trial.mend(new),
        *features.mend(new),
        *[await _mend_a_channel(name, new, old, is_running) for name in [*new.notify]],
    ]
    return next(filter(None, refusals), None)


async def _mend_a_channel(
    name: str, new: Settings, old: Settings | None, is_running: bool
) -> Refusal | None:
    was = old.notify.get(name) if old else None
    try:
        if not (is_running and was == new.notify[name]):
            await notifier.check({name: new.notify[name]})
    except Refusal as refusal:
        if new.notify.pop(name) != was and was:
            with suppress(Refusal):
                await notifier.check({name: was})
                new.notify[name] = was
        return refusal
    return None
