"""Looks up, for admission, what holds the places that a run wants."""

from dataclasses import replace

from actions.base import clock
from actions.runs.admission import RECURRING, Places
from store import queue, runs
from store.database import Reader
from store.runs import Run


async def places_for(db: Reader, run: Run, limit: int, tick: float) -> Places:
    key = run.exclusive_key or run.awaited_key
    parent = await runs.by_number(db, run.parent) if run.parent else None
    # A step does not queue behind those who may be waiting for its own pipeline to end.
    ahead = await queue.last_awaiting(db, key, run.number, tick) if key and not parent else None
    locked_by, inherited = {}, {*map(queue.lock_key, parent.locks if parent else ())}
    for lock in sorted(name for name in run.locks if queue.lock_key(name) not in inherited):
        other = await queue.last_for_the_lock(db, lock, run.number)
        if other := other or await queue.lock_holder(db, lock):
            locked_by[lock] = other
    holder = await runs.holding(db, key) if key else None
    places = Places(limit, *await queue.places_taken(db), holder, ahead, locked_by)
    if run.origin in RECURRING and not key:
        places = replace(places, own=await queue.under_way(db, run))
    if run.waiting_for or not (waiting := await queue.length(db)):
        return places
    return replace(places, twin=await queue.twin_of(db, run), waiting=waiting)


async def in_the_way_of(db: Reader, run: Run, limit: int, with_places: bool) -> list[Run]:
    """`with_places` adds every admitted run, if it is for want of a place that it cannot start."""
    places = await places_for(db, run, limit, clock.now().tick)
    others = [places.holder, places.ahead, places.twin, *places.locked_by.values()]
    if with_places and (places.taken >= limit or places.own >= places.share):
        others += await queue.admitted(db)
    return list({other.number: other for other in others if other}.values())
