"""When each schedule was paused. Past pauses are kept, so that their times are not missed ones."""

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass

from actions.health import timed_marks
from actions.health.timed_marks import PAUSED
from store import renaming
from store.database import Reader, Writer

FOR_GOOD = float("inf")


_KEPT = 20


@dataclass(frozen=True, slots=True)
class Pauses:
    spans: Mapping[str, Sequence[tuple[float, float]]]
    new_names: Mapping[str, str]
    """A verb may see a renaming before the service does, and the pause must hold meanwhile."""

    def until(self, action: str, at: float) -> float | None:
        """The end of the pause that holds at that time, if one does."""
        spans = self.spans.get(action, self.spans.get(self.new_names.get(action, action), ()))
        return next((end for start, end in spans if start <= at < end), None)


async def read(db: Reader, now: float) -> Pauses:
    spans = {}
    for action, (stored, set_back) in (await timed_marks.read(db, PAUSED)).items():
        pairs = [(0, None)] if stored is True else stored  # 0.1.0 stored only that it is paused.
        # One with no end holds now, even if the machine has booted with a clock that is behind.
        spans[action] = [
            (start - set_back, end - set_back) if end else (min(start - set_back, now), FOR_GOOD)
            for start, end in pairs
        ]
    return Pauses(spans, await renaming.given_up(db))


async def put(tx: Writer, actions: Iterable[str], now: float, until: float) -> None:
    """The new pause takes the place of one that holds, so one until `now` only ends that."""
    known = await read(tx, now)
    for action in actions:
        past = [(start, min(end, now)) for start, end in known.spans.get(action, ())]
        spans = [(start, end) for start, end in (*past, (now, until)) if start < end]
        stored = [(start, None if end == FOR_GOOD else end) for start, end in spans[-_KEPT:]]
        await timed_marks.put(tx, PAUSED, action, stored)
    # Or an imported line that had been paused since the copy would run beside cron's own.
    await timed_marks.keep_over_a_restore(tx, PAUSED)


async def rename(tx: Writer, new_names: Mapping[str, str], declared: Set[str]) -> None:
    """An old name that is still declared stays paused too: nothing starts for a renaming."""
    await timed_marks.copy(tx, PAUSED, new_names)
    for old in new_names.keys() - declared:
        await timed_marks.drop(tx, PAUSED, old)
    await timed_marks.keep_over_a_restore(tx, PAUSED)
