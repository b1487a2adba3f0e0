"""Tells when runvigil cannot do its job: one alert with the cause, and one all-clear.

The alert goes past the outbox, since the store or delivery may be what fails.
"""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from actions.base import clock
from actions.base.durations import HOUR, worded
from actions.catalogue.catalogue import SELF_TEST
from actions.jobs.timetable import LATE_LIMIT
from actions.runs import alarms
from actions.runs.alarms import Alarm, DueTimes, Told, Unrecorded
from bot.app import App
from bot.delivery.channel import ChannelError
from bot.delivery.notifiers import notifier
from bot.delivery.notifiers.notifier import Notifier
from bot.delivery.owed import falls_back_in
from bot.service.loop import Loop
from bot.settings.model import Settings
from bot.texts import alarms as texts
from bot.texts import news
from bot.texts.message import Message
from store import outbox, problems
from store.errors import StoreError
from store.outbox import StoredNotice

LOOK_AGAIN = 2.0

Tell = Callable[[Message], Awaitable[None]]


class Alarms:
    def __init__(
        self,
        app: App,
        tell: Tell,
        loops: Callable[[], Iterable[Loop]],
        notifiers: Callable[[], Iterable[Notifier]],
    ) -> None:
        self._app = app
        self._tell = tell
        self._loops = loops
        self.raised = alarms.raised(app.store.folder)
        """The open alarms by kind. They are kept in memory too, in case no disk takes a note."""
        self._notifiers = notifiers
        self._sounding: dict[tuple[str, str | None], asyncio.Task[None]] = {}
        self._first_seen: dict[str, clock.Moment] = {}
        self._tries: Counter[str] = Counter()
        self._rests_until: dict[str, float] = {}

    async def step(self) -> float:
        loops, is_calm = list(self._loops()), not self.raised
        for loop in loops:
            if error := loop.lasting_error:
                self._note(loop, error)
        for alarm in list(self.raised.values()):
            may_be_over = not (is_calm or self._is_sounding(alarm, None))
            if may_be_over and await self._is_over(alarm, loops):
                await self._give_the_all_clear(self.raised[alarm.kind])
            else:
                self._sound_everywhere(self.raised[alarm.kind])
        return LOOK_AGAIN if self.raised else HOUR

    async def tell_unrecorded(self) -> float:
        """Tell of cron lines that could not be recorded. During an alarm, its all-clear does."""
        if notes := alarms.unrecorded(self._app.store.folder):
            await self._rehearse()
            if not self.raised:
                told, episode = texts.NotRun(_summed(d for _, d in notes)), notes[0][0].file.name
                not_run = told.addressed("alarm", clock.now().at, episode, alert=True)
                async with self._app.store.write() as tx:
                    await outbox.post(tx, not_run)
                for note, _ in notes:
                    note.remove()
        return LATE_LIMIT if notes else HOUR

    def _sound_everywhere(self, alarm: Alarm) -> None:
        now = clock.now()
        seen = self._first_seen.setdefault(alarm.kind, now)
        self._sound(alarm, None, self._tell)
        for channel in self._notifiers():
            is_late = falls_back_in(channel.settings, alarm.since, seen, now.tick) <= 0
            is_due = channel.settings.when == "always" or (is_late and alarm.told != "yes")
            is_rested = now.tick >= self._rests_until.get(name := channel.name, 0)
            if is_due and is_rested and self._sound(alarm, name, channel.tell_directly):
                self._tries[name] += 1
                self._rests_until[name] = now.tick + notifier.backoff(self._tries[name])

    def _sound(self, alarm: Alarm, channel: str | None, tell: Tell) -> bool:
        """Send the alert in the background, so no channel waits for another. False if needless."""
        if alarm.told_on(channel) == "yes" or self._is_sounding(alarm, channel):
            return False
        sounding = _sound(self._app.store.folder, self.raised, alarm.kind, channel, tell)
        self._sounding[alarm.kind, channel] = self._app.in_background(sounding)
        return True

    def _is_sounding(self, alarm: Alarm, channel: str | None) -> bool:
        return bool((task := self._sounding.get((alarm.kind, channel))) and not task.done())

    def _note(self, loop: Loop, error: BaseException) -> None:
        kind = alarms.kind_of(error)
        alarm = self.raised.get(kind) or Alarm(kind, [], alarms.cause_of(error), loop.failing_since)
        if loop.name not in alarm.parts:
            self.raised[kind] = replace(alarm, parts=[*alarm.parts, loop.name])
            alarms.keep(self._app.store.folder, self.raised[kind])

    async def _is_over(self, alarm: Alarm, loops: list[Loop]) -> bool:
        """A loop with nothing to write proves nothing, so a run's recording is rehearsed too."""
        for loop in loops:
            if loop.name in alarm.parts and not loop.works:
                return False
            if loop.name == "schedules" and not (loop.works or loop.error):
                return False  # It has yet to note the times that the all-clear is to name.
            if loop.error and alarms.kind_of(loop.error) == alarm.kind:
                return False
        with suppress(StoreError, OSError):
            await self._rehearse()
            return True
        return False

    async def _give_the_all_clear(self, alarm: Alarm) -> None:
        folder = self._app.store.folder
        notes = alarms.unrecorded(folder)
        now, unrecorded = clock.now().at, _summed(due for _, due in notes)
        how = f"all clear: runvigil works again, after {worded(now - alarm.since)}"
        facts = {"notes": texts.due_meanwhile(unrecorded, self._app.local_time())}
        over = replace(alarm.as_a_problem, reason=alarm.why.partition(". ")[0], facts=facts)
        with suppress(StoreError):
            async with self._app.store.write() as tx:
                heard = [name for name, told in alarm.told_elsewhere.items() if told != "no"]
                # A crash before its note is cleared must not bring a second all-clear.
                receipt = StoredNotice(
                    "alarm", "over", now, f"{alarm.kind} {alarm.since}", sent_revision=1
                )
                if await outbox.post(tx, receipt):
                    await problems.add_as_told(tx, over.ended(now, how), heard, now)
            for note, _ in notes:
                note.remove()
            alarms.clear(folder, alarm)
            del self.raised[alarm.kind]
            self._first_seen.pop(alarm.kind, None)
            self._tries.clear()
            self._rests_until.clear()

    async def _rehearse(self) -> None:
        await self._app.runner.rehearse(self._app.settings.catalogue.launch(SELF_TEST))


async def sound_before_exit(settings: Settings, new: Alarm, tell: Tell) -> None:
    """Send the alarm on each channel that has not had it from this process or an earlier one."""
    alarm = alarms.raised(settings.state_dir).get(new.kind, new)
    raised = {alarm.kind: alarm}

    async def through(channel: str | None, tell: Tell) -> bool:
        if alarm.told_on(channel) != "yes":
            await _sound(settings.state_dir, raised, alarm.kind, channel, tell)
        return raised[alarm.kind].told_on(channel) == "yes"

    await _before_exit(settings, tell, through)


async def tell_before_exit(settings: Settings, message: Message, tell: Tell) -> None:
    async def through(channel: str | None, tell: Tell) -> bool:
        with suppress(ChannelError):
            await tell(message)
            return True
        return False

    await _before_exit(settings, tell, through)


async def _before_exit(
    settings: Settings, telegram: Tell, through: Callable[[str | None, Tell], Awaitable[bool]]
) -> None:
    """Nobody will be there to wait for `after`, so a fallback goes as soon as Telegram fails."""

    async def notify(when: str) -> None:
        chosen = {name: each for name, each in settings.notify.items() if each.when == when}
        await asyncio.gather(
            *(through(name, partial(notifier.tell_directly, each)) for name, each in chosen.items())
        )

    async def telegram_or_else() -> None:
        if not await through(None, telegram):
            await notify("fallback")

    await asyncio.gather(telegram_or_else(), notify("always"))


async def _sound(
    state_dir: Path, raised: dict[str, Alarm], kind: str, channel: str | None, tell: Tell
) -> None:
    """The alarm is looked up anew each time, since other channels write to it meanwhile."""

    def note(told: Told) -> None:
        if kind in raised:
            raised[kind] = raised[kind].with_told(channel, told)
            alarms.keep(state_dir, raised[kind])

    before = raised[kind].told_on(channel)
    said = texts.alert(raised[kind])
    note("maybe")
    try:
        await tell(said.with_lines(news.POSSIBLE_REPEAT if before == "maybe" else None))
    except ChannelError as error:
        note("maybe" if error.may_have_arrived else before)
    else:
        note("yes")


def _summed(unrecorded: Iterable[Unrecorded]) -> dict[str, DueTimes]:
    sums: dict[str, DueTimes] = {}
    for due in sorted(unrecorded, key=lambda due: due.first):
        known = sums.get(due.name, DueTimes(0, due.first, due.why))
        sums[due.name] = replace(known, times=known.times + due.times)
    return sums
