"""The service's care of the ledger. Its loops are its own, so it can delay no run's alert."""

from collections.abc import Callable

from actions.base import clock
from actions.ledger import dispatch, rounds, supervision
from actions.ledger.watch_poller import Lookout
from bot.app import App
from store import ledger

ROUND_EVERY = 3.0
SHORTEST_REST = 0.25
IDLE_REST = 30.0
"""With no open entry. Whoever opens one rings the bell, so this is only the fallback."""


class Patrol:
    def __init__(self, app: App, wake_errands: Callable[[], None]) -> None:
        self._app = app
        self._wake_errands = wake_errands
        self._lookout = Lookout()
        self.is_idle = True

    async def step(self) -> float:
        began = clock.now().at
        entries = await rounds.patrol(self._app.desk, self._lookout)
        was_idle, self.is_idle = self.is_idle, not entries
        if await ledger.errands(self._app.store.read):
            self._wake_errands()
        if was_idle and self.is_idle:  # Or a ring during this round may have been passed over.
            return IDLE_REST
        due = [began + ROUND_EVERY, *map(supervision.next_check_at, entries)]
        due += [entry.checkpoint_at for entry in entries if entry.state in ("planned", "active")]
        return min(max(min(due) - clock.now().at, SHORTEST_REST), ROUND_EVERY)

    async def run_errands(self) -> float:
        waiting = await ledger.errands(self._app.store.read)
        await dispatch.run(self._app.desk, self._app.word_errand, waiting)
        # Those left wait for a busy action, and each should follow the last promptly.
        return SHORTEST_REST if waiting else clock.HOUR
