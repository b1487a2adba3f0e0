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
from store.database import Reader, Writer


async def read(db: Reader, kind: str) -> dict[str, tuple[Any, float]]:
    """Each value by its name, with the seconds that the clock has been set back since."""
    if not (values := await marks.of_kind(db, kind)):
        return {}
    now, made = clock.now(), await marks.of_kind(db, _moments(kind))
    return {
        name: (value, clock.set_back(Moment(*made[name]), now) if name in made else 0)
        for name, value in values.items()
    }


async def put(tx: Writer, kind: str, name: str, value: object) -> None:
    await marks.put(tx, kind, name, value)
    await marks.put(tx, _moments(kind), name, astuple(clock.now()))


async def drop(tx: Writer, kind: str, name: str) -> None:
    await marks.drop(tx, kind, name)
    await marks.drop(tx, _moments(kind), name)


async def copy(tx: Writer, kind: str, new_names: Mapping[str, str]) -> None:
    await marks.copy(tx, kind, new_names)
    await marks.copy(tx, _moments(kind), new_names)


async def keep_over_a_restore(tx: Writer, kind: str) -> None:
    await lineage.keep_over_a_restore(tx, kind, _moments(kind))


def _moments(kind: str) -> str:
    return f"{kind}: made at"
