"""Paused schedules. Past pauses are kept, so that the times in them do not count as missed."""

from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass

from actions.health import spans
from actions.health.spans import FOREVER, PAUSED, Spans
from store import renaming
from store.database import Reader, Writer


@dataclass(frozen=True, slots=True)
class Pauses:
    spans: Spans
    new_names: Mapping[str, str]
    """Renamed actions.

    A verb may apply a rename before the service reloads, and pauses must hold.
    """

    def until(self, action: str, at: float) -> float | None:
        """When the pause that holds at `at` ends, if one does."""
        own = self.spans.get(action, self.spans.get(self.new_names.get(action, action), ()))
        return spans.end_of(own, at)


async def read(db: Reader, now: float) -> Pauses:
    # A pause with no end holds now, even if the machine has booted with a clock that is behind.
    held = {
        action: [(min(start, now) if end == FOREVER else start, end) for start, end in own]
        for action, own in (await spans.read(db, PAUSED)).items()
    }
    return Pauses(held, await renaming.renamed_actions(db))


async def put(tx: Writer, actions: Iterable[str], now: float, until: float) -> None:
    await spans.put(tx, PAUSED, (await read(tx, now)).spans, actions, now, until)
    # If a restore undid the pause, an imported cron line would run beside cron's own.
    await spans.keep_over_a_restore(tx, PAUSED)


async def rename(tx: Writer, new_names: Mapping[str, str], declared: Set[str]) -> None:
    """Move pauses to new names. An old name that is still declared stays paused as well."""
    await spans.move(tx, PAUSED, new_names, kept=declared)
    await spans.keep_over_a_restore(tx, PAUSED)
