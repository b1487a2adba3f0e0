"""Which `@reboot` schedules are still owed their run in this boot."""

from collections.abc import Iterable
from dataclasses import dataclass

from actions.base import clock
from store import marks
from store.database import Reader, Writer

EVERY_ACTION = "*"
"""As in cron, a schedule that is added after the service's first start waits for the next boot."""


@dataclass(frozen=True, slots=True)
class Boot:
    id: str
    done: frozenset[str]

    def owes(self, action: str) -> bool:
        return self.done.isdisjoint((EVERY_ACTION, action))


async def read(db: Reader) -> Boot:
    boot, stored = clock.now().boot, await marks.of_kind(db, marks.BOOTED)
    return Boot(boot, frozenset(name for name, last in stored.items() if last == boot))


async def note_done(tx: Writer, actions: Iterable[str]) -> None:
    for action in actions:
        await marks.put(tx, marks.BOOTED, action, clock.now().boot)
