"""The ledger's two loops in the service. They are its own, so they can delay no run's alert."""

from collections.abc import Callable
from functools import partial

from actions.base import clock
from actions.base.durations import HOUR
from actions.ledger import dispatcher, polling, sessions, supervision
from actions.ledger.watch_poller import WatchPoller
from bot.app import App
from bot.ledger.nudges import word_dispatch
from bot.ledger.settings import WorkSettings
from bot.ledger.views import ledger_context
from bot.service.loop import Loops
from store import ledger

ROUND_EVERY = 3.0
SHORTEST_REST = 0.25
IDLE_REST = 30.0
"""The rest while no entry is open. Opening one wakes the service, so this is a fallback."""


def start(app: App, loops: Loops) -> None:
    own = LedgerLoops(app, lambda: loops.wake("dispatch"))
    polling_loop = loops.add("ledger", own.poll)
    loops.add("dispatch", own.run_dispatches)
    loops.after_an_outside_commit.append(lambda: polling_loop.wake() if own.is_idle else None)


class LedgerLoops:
    def __init__(self, app: App, wake_dispatcher: Callable[[], None]) -> None:
        self._app = app
        self._wake_dispatcher = wake_dispatcher
        self._poller = WatchPoller()
        self.is_idle = True

    async def poll(self) -> float:
        began = clock.now().at
        entries = await polling.poll_all(ledger_context(self._app), self._poller)
        was_idle, self.is_idle = self.is_idle, not entries
        if await ledger.dispatches(self._app.store.read):
            self._wake_dispatcher()
        if was_idle and self.is_idle:  # Or a wakeup during this round may have been passed over.
            return IDLE_REST
        due = [began + ROUND_EVERY, *map(supervision.next_check_at, entries)]
        on_time = (entry for entry in entries if entry.state in ("planned", "active"))
        due += [entry.checkpoint_at for entry in on_time if not entry.owner_wait]
        ring_after = self._app.settings.of(WorkSettings).work.ring_after
        due += filter(None, (sessions.ring_at(entry, ring_after) for entry in entries))
        return min(max(min(due) - clock.now().at, SHORTEST_REST), ROUND_EVERY)

    async def run_dispatches(self) -> float:
        waiting = await ledger.dispatches(self._app.store.read)
        word = partial(word_dispatch, self._app.settings)
        await dispatcher.run(ledger_context(self._app), word, waiting)
        # Those left wait for a busy action, and each should follow the last promptly.
        return SHORTEST_REST if waiting else HOUR
