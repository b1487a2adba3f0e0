"""Tells when runvigil cannot do its job: one alert with the cause, and one all-clear.

The alert goes past the outbox, since the store or delivery may be what fails.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from actions.base import clock
from actions.base.durations import HOUR
from actions.catalogue.catalogue import SELF_TEST
from actions.jobs.timetable import LATE_LIMIT
from actions.runs import alarms
from actions.runs.alarms import Alarm, DueTimes, Unrecorded
from bot.app import App
from bot.notify.api import ApiError, Unsure
from bot.notify.wording import wording
from bot.service.loop import Loop
from bot.texts import alarms as texts
from bot.texts import news
from bot.texts.message import Message
from store import outbox
from store.errors import StoreError
from store.outbox import Notice

LOOK_AGAIN = 2.0

Tell = Callable[[Message], Awaitable[None]]


class NotRun(Notice, kind="unrecorded"):
    unrecorded: dict[str, DueTimes]


class AllClear(Notice, kind="all_clear"):
    since: float
    until: float
    why: str
    unrecorded: dict[str, DueTimes]


wording(NotRun, despite_mutes=True)(lambda d, n: texts.not_run(n.unrecorded, d.view))
wording(AllClear, despite_mutes=True)(
    lambda d, n: texts.all_clear(n.since, n.until, n.why, n.unrecorded, d.view)
)


class Alarms:
    def __init__(self, app: App, tell: Tell, loops: Callable[[], Iterable[Loop]]) -> None:
        self._app = app
        self._tell = tell
        self._loops = loops
        self.raised = alarms.raised(app.store.folder)
        """Also in memory, for when no disk at all takes a note."""

    async def step(self) -> float:
        loops, is_calm = list(self._loops()), not self.raised
        for loop in loops:
            if error := loop.lasting_error:
                self._note(loop, error)
        for alarm in list(self.raised.values()):
            if not is_calm and await self._is_over(alarm, loops):
                await self._give_the_all_clear(alarm)
            elif alarm.told != "yes":
                # In the background, for which a service that is stopping waits.
                await asyncio.shield(self._app.in_background(self._sound(alarm)))
        return LOOK_AGAIN if self.raised else HOUR

    async def tell_unrecorded(self) -> float:
        """While nothing can be recorded, this step fails, and the all-clear will name them."""
        if notes := alarms.unrecorded(self._app.store.folder):
            await self._rehearse()
            if not self.raised:
                await self._post(NotRun(_summed(due for _, due in notes)), notes[0][0].file.name)
                for note, _ in notes:
                    note.remove()
        return LATE_LIMIT if notes else HOUR

    async def _sound(self, alarm: Alarm) -> None:
        self.raised[alarm.kind] = await sound(self._app.store.folder, alarm, self._tell)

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
        clear = AllClear(alarm.since, clock.now().at, alarm.why, _summed(due for _, due in notes))
        with suppress(StoreError):
            await self._post(clear, str(alarm.since))
            for note, _ in notes:
                note.remove()
            alarms.clear(folder, alarm)
            del self.raised[alarm.kind]

    async def _rehearse(self) -> None:
        await self._app.runner.rehearse(self._app.settings.catalogue.launch(SELF_TEST))

    async def _post(self, notice: Notice, episode: str) -> None:
        async with self._app.store.write() as tx:
            await outbox.post(tx, notice.addressed("alarm", clock.now().at, episode, alert=True))


async def sound(state_dir: Path, alarm: Alarm, tell: Tell) -> Alarm:
    """Send its alert unless that has been done, by this process or by an earlier one."""
    if alarm.told == "yes":
        return alarm
    said = texts.alert(alarm).with_lines(news.POSSIBLE_REPEAT if alarm.told == "maybe" else None)
    alarms.keep(state_dir, replace(alarm, told="maybe"))
    try:
        await tell(said)
        alarm = replace(alarm, told="yes")
    except Unsure:
        alarm = replace(alarm, told="maybe")
    except ApiError:
        pass
    alarms.keep(state_dir, alarm)
    return alarm


def _summed(unrecorded: Iterable[Unrecorded]) -> dict[str, DueTimes]:
    sums: dict[str, DueTimes] = {}
    for due in sorted(unrecorded, key=lambda due: due.first):
        known = sums.get(due.name, DueTimes(0, due.first, due.why))
        sums[due.name] = replace(known, times=known.times + due.times)
    return sums
