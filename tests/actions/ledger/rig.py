"""The ledger from inside the test's own process."""

from contextlib import closing
from dataclasses import replace
from functools import partial

from actions.base import clock
from actions.ledger import dispatcher, operations, polling
from actions.ledger.changes import find
from actions.ledger.requests import Checkpoint, NewEntry, Update
from actions.ledger.watch_poller import WatchPoller
from bot.ledger.nudges import word_dispatch
from bot.ledger.views import ledger_context
from bot.settings import loading
from store import ledger
from tests.rig.running import owed, text_of

START = [
    *("work", "start", "--cycle", "Docs", "--role", "Development", "--target", "site #41"),
    *("--session-ref", "terminal", "--liveness-method", "commits"),
    *("--recovery-plan", "Take it over"),
]


class Work:
    """One entry, `job`, and clocks that the test can move."""

    def __init__(self, app, monkeypatch):
        self.app = app
        self._ahead = self._slept = 0
        real = clock.now

        def now():
            moment = real()
            ahead = self._ahead
            return replace(moment, at=moment.at + ahead + self._slept, tick=moment.tick + ahead)

        monkeypatch.setattr(clock, "now", now)

    @property
    def context(self):
        self.app.adopt(loading.load(self.app.settings.file))
        return ledger_context(self.app)

    def wait(self, seconds):
        self._ahead += seconds

    def sleep(self, seconds):
        self._slept += seconds

    def due_in(self, seconds):
        return Checkpoint(abs(seconds), clock.now().at + seconds)

    async def start(self, *watches, due=600, **asked):
        opening = NewEntry(
            "Docs", "PM", "site #41", "terminal", self.due_in(due), "commits", "Take it over", "job"
        )
        return await operations.start(self.context, replace(opening, watches=watches, **asked))

    async def supervised(self, *watches, progress=("deliverable", "file"), after=3, mode="hybrid"):
        await self.start(*watches, due=36000)
        return await operations.supervise(self.context, "job", mode, progress, after, 600)

    async def update(self, *evidence, **asked):
        return await operations.update(
            self.context, "job", Update("a note", evidence=evidence, **asked)
        )

    async def entry(self):
        return await find(self.app.store.read, "job")

    async def notes(self):
        events = await ledger.events(self.app.store.read, (await self.entry()).number)
        return [f"{event.kind}: {event.note}" for event in events]

    async def poll(self):
        with closing(WatchPoller()) as poller:
            await polling.poll_all(self.context, poller)
        await self.run_dispatches()
        return await self.entry()

    async def look(self):
        found = await polling.check_now(self.context, "job")
        await self.run_dispatches()
        return found

    async def codes(self, count):
        return [(await self.look()).code for _ in range(count)]

    async def run_dispatches(self):
        waiting = await ledger.dispatches(self.app.store.read)
        await dispatcher.run(self.context, partial(word_dispatch, self.app.settings), waiting)

    async def told(self):
        """What the operator is to hear of the ledger."""
        notices = sorted(await owed(self.app.store), key=lambda each: (each.created_at, each.id))
        return [await text_of(self.app, notice) for notice in notices if notice.run is None]
