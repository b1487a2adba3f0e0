"""Stores the spans of time in which something is muted or paused, and the latest past ones.

A span ends by the wall clock, even during a sleep, since it was promised as a time of day. But an
hour's mute must not last a day because the clock was set back by one. So each span is stored with
the moment at which it was made, and is shifted when it is read.
"""

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import astuple
from typing import Any

from actions.base import clock
from actions.base.clock import Moment
from store import lineage, marks
from store.database import Reader, Store, Writer

MUTE, PAUSED = "muted", "paused"
FOREVER = float("inf")

Span = tuple[float, float]
Spans = Mapping[str, Sequence[Span]]

_KEPT = 20


def end_of(spans: Iterable[Span], at: float) -> float | None:
    """The latest end of the spans that contain `at`, if any does."""
    return max((end for start, end in spans if start <= at < end), default=None)


async def read(db: Reader, kind: str) -> Spans:
    if not (stored := await marks.of_kind(db, kind)):
        return {}
    now, made, found = clock.now(), await marks.of_kind(db, _moments(kind)), {}
    for name, own in stored.items():
        lost = _set_back(made.get(name), now)
        found[name] = [(start - lost, (end or FOREVER) - lost) for start, end in own]
    return found


async def record_clock_changes(store: Store) -> None:
    """Store how far the clock has been set back, which cannot be measured after a reboot."""
    for kind in map(_moments, (MUTE, PAUSED)):
        if _newly_set_back(await marks.of_kind(store.read, kind), clock.now()):
            async with store.write() as tx:
                now = clock.now()
                for name, seconds in _newly_set_back(await marks.of_kind(tx, kind), now).items():
                    await marks.put(tx, kind, name, [*astuple(now), seconds])


async def put(
    tx: Writer, kind: str, known: Spans, names: Iterable[str], now: float, until: float
) -> None:
    """Add a span from `now` to `until`, ending the current one. So `until=now` only ends it."""
    for name in names:
        past = [(start, min(end, now)) for start, end in known.get(name, ())]
        spans = [(start, end) for start, end in (*past, (now, until)) if start < end]
        stored = [(start, None if end == FOREVER else end) for start, end in spans[-_KEPT:]]
        await marks.put(tx, kind, name, stored)
        await marks.put(tx, _moments(kind), name, [*astuple(clock.now()), 0])


async def move(tx: Writer, kind: str, new_names: Mapping[str, str], kept: Set[str]) -> None:
    """Move spans to new names. An old name in `kept` keeps its spans too."""
    for each in (kind, _moments(kind)):
        await marks.copy(tx, each, new_names)
        for old in new_names.keys() - kept:
            await marks.drop(tx, each, old)


async def keep_over_a_restore(tx: Writer, kind: str) -> None:
    await lineage.keep_over_a_restore(tx, kind, _moments(kind))


def _set_back(made: list[Any] | None, now: Moment) -> float:
    """Seconds by which the clock has been set back since a span was made.

    `made` is a stored moment, followed by the seconds that had been noted up to then.
    """
    if made is None:
        return 0
    then, before = Moment(*made[:3]), float(made[3])
    if then.boot != now.boot:  # All that is known is that no time has run backwards.
        return before + max(0, then.at - now.at)
    return before + clock.set_back(then, now)


def _newly_set_back(moments: Mapping[str, list[Any]], now: Moment) -> dict[str, float]:
    totals = {name: _set_back(made, now) for name, made in moments.items()}
    return {name: seconds for name, seconds in totals.items() if seconds > moments[name][3]}


def _moments(kind: str) -> str:
    return f"{kind}: made at"
