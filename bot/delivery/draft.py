"""A notice that is about to be worded, with the means to look up what it is about."""

from collections.abc import Sequence
from dataclasses import dataclass

from actions.jobs import schedules
from bot.app import App
from bot.texts import status
from bot.texts.message import Message
from bot.texts.times import LocalTime
from store import runs
from store.outbox import StoredNotice
from store.runs import Run


@dataclass(frozen=True, slots=True)
class NotYet:
    """Something better can be said in a moment. A revision of the notice ends the wait."""

    seconds: float


Composed = Message | NotYet | None
"""None: events have overtaken the notice, and it need not be sent."""


@dataclass(frozen=True, slots=True)
class Draft:
    app: App
    notice: StoredNotice
    view: LocalTime
    goes_to_the_alert_chat: bool
    about: Run | None = None
    """The run that the notice is about, as it is shared now."""

    @property
    def run(self) -> Run:
        assert self.about is not None
        return self.about

    async def runs(self, numbers: Sequence[int]) -> list[Run]:
        found = [await runs.by_number(self.app.store.read, n) for n in numbers]
        return [run for run in found if run]

    async def with_schedules(self, said: Message, action: str) -> Message:
        times = await self.upcoming()
        own = [time for time in times if time.action == action]
        return said.with_lines(status.next_due(own, self.view), status.paused(times, self.view))

    async def upcoming(self) -> list[schedules.Upcoming]:
        rules = self.app.settings.schedules
        return await schedules.upcoming(self.app.store.read, rules, self.view.now)
