"""When each schedule was paused. Past pauses are kept, so that their times are not missed ones."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from actions.health import timed_marks
from store.database import Reader, Writer

FOR_GOOD = float("inf")

Span = tuple[float, float]

_PAUSED = "paused"
_KEPT = 20


@dataclass(frozen=True, slots=True)
class Pauses:
    spans: Mapping[str, Sequence[Span]]

    def until(self, action: str, at: float) -> float | None:
        """The end of the pause that holds at that time, if one does."""
        return next((end for start, end in self.spans.get(action, ()) if start <= at < end), None)


async def read(db: Reader, now: float) -> Pauses:
    spans = {}
    for action, (stored, set_back) in (await timed_marks.read(db, _PAUSED)).items():
        pairs = [(0, None)] if stored is True else stored  # 0.1.0 stored only that it is paused.
        # One with no end holds now, even if the machine has booted with a clock that is behind.
        spans[action] = [
            (start - set_back, end - set_back) if end else (min(start - set_back, now), FOR_GOOD)
            for start, end in pairs
        ]
    return Pauses(spans)


async def put(tx: Writer, actions: Iterable[str], now: float, until: float) -> None:
    """The new pause takes the place of one that holds, so one until `now` only ends that."""
    known = await read(tx, now)
    for action in actions:
        past = [(start, min(end, now)) for start, end in known.spans.get(action, ())]
        await _store(tx, action, [*past, (now, until)])


async def _store(tx: Writer, action: str, spans: Iterable[Span]) -> None:
    stored = [(start, None if end == FOR_GOOD else end) for start, end in spans if start < end]
    await timed_marks.put(tx, _PAUSED, action, stored[-_KEPT:])
