"""Marks that hold a time of day, such as a mute's end, and must survive a clock that is set back.

Such a time passes during a sleep, since it was promised as a time of day. But an hour's mute must
not last a day because the clock has lost one. So each mark is stored with the moment of its making.
"""

from collections.abc import Mapping
from dataclasses import astuple
from typing import Any

from actions.base import clock
from actions.base.clock import Moment
from store import lineage, marks
from store.database import Reader, Store, Writer

MUTE, PAUSED = "mute", "paused"


async def read(db: Reader, kind: str) -> dict[str, tuple[Any, float]]:
    """Each value by its name, with the seconds that the clock has been set back since."""
    if not (values := await marks.of_kind(db, kind)):
        return {}
    now, made = clock.now(), await marks.of_kind(db, _moments(kind))
    return {name: (value, _set_back(made.get(name), now)) for name, value in values.items()}


async def note_a_clock_that_was_set_back(store: Store) -> None:
    """The next boot could no longer tell by how much."""
    for kind in map(_moments, (MUTE, PAUSED)):
        if _newly_set_back(await marks.of_kind(store.read, kind), clock.now()):
            async with store.write() as tx:
                now = clock.now()
                for name, seconds in _newly_set_back(await marks.of_kind(tx, kind), now).items():
                    await marks.put(tx, kind, name, [*astuple(now), seconds])


async def put(tx: Writer, kind: str, name: str, value: object) -> None:
    await marks.put(tx, kind, name, value)
    await marks.put(tx, _moments(kind), name, [*astuple(clock.now()), 0])


async def drop(tx: Writer, kind: str, name: str) -> None:
    await marks.drop(tx, kind, name)
    await marks.drop(tx, _moments(kind), name)


async def copy(tx: Writer, kind: str, new_names: Mapping[str, str]) -> None:
    await marks.copy(tx, kind, new_names)
    await marks.copy(tx, _moments(kind), new_names)


async def keep_over_a_restore(tx: Writer, kind: str) -> None:
    await lineage.keep_over_a_restore(tx, kind, _moments(kind))


def _set_back(made: list[Any] | None, now: Moment) -> float:
    """`made` is a moment, and the seconds that the clock had been set back by then."""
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
