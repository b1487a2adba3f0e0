"""When each schedule was paused. Past pauses are kept, so that their times are not missed ones."""

from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass

from actions.health import spans
from actions.health.spans import FOR_GOOD, PAUSED, Spans
from store import renaming
from store.database import Reader, Writer


@dataclass(frozen=True, slots=True)
class Pauses:
    spans: Spans
    new_names: Mapping[str, str]
    """A verb may see a renaming before the service does, and the pause must hold meanwhile."""

    def until(self, action: str, at: float) -> float | None:
        own = self.spans.get(action, self.spans.get(self.new_names.get(action, action), ()))
        return spans.end_of(own, at)


async def read(db: Reader, now: float) -> Pauses:
    # One with no end holds now, even if the machine has booted with a clock that is behind.
    held = {
        action: [(min(start, now) if end == FOR_GOOD else start, end) for start, end in own]
        for action, own in (await spans.read(db, PAUSED)).items()
    }
    return Pauses(held, await renaming.given_up(db))


async def put(tx: Writer, actions: Iterable[str], now: float, until: float) -> None:
    await spans.put(tx, PAUSED, (await read(tx, now)).spans, actions, now, until)
    # Or an imported line that had been paused since the copy would run beside cron's own.
    await spans.keep_over_a_restore(tx, PAUSED)


async def rename(tx: Writer, new_names: Mapping[str, str], declared: Set[str]) -> None:
    """An old name that is still declared stays paused too: nothing starts for a renaming."""
    await spans.move(tx, PAUSED, new_names, kept=declared)
    await spans.keep_over_a_restore(tx, PAUSED)
