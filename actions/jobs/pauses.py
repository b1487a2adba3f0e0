"""When each schedule was paused. Past pauses are kept, so that their times are not missed ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from store import marks
from store.database import Reader, Writer

FOR_GOOD = float("inf")

_PAUSED = "paused"
_KEPT = 20


@dataclass(frozen=True, slots=True)
class Pauses:
    spans: Mapping[str, Sequence[tuple[float, float]]]

    def until(self, action: str, at: float) -> float | None:
        """The end of the pause that holds at that time, if one does."""
        return next((end for start, end in self.spans.get(action, ()) if start <= at < end), None)


async def read(db: Reader) -> Pauses:
    spans = {}
    for action, stored in (await marks.of_kind(db, _PAUSED)).items():
        pairs = [(0, None)] if stored is True else stored  # 0.1.0 stored only that it is paused.
        spans[action] = [(start, end or FOR_GOOD) for start, end in pairs]
    return Pauses(spans)


async def put(tx: Writer, action: str, now: float, until: float) -> None:
    """It takes the place of a pause that holds, so one until `now` only ends that."""
    past = [(start, min(end, now)) for start, end in (await read(tx)).spans.get(action, ())]
    spans = [(start, end) for start, end in (*past, (now, until)) if start < end]
    stored = [(start, None if end == FOR_GOOD else end) for start, end in spans[-_KEPT:]]
    await marks.put(tx, _PAUSED, action, stored)
