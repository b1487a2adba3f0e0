"""Finds what holds the places that a run wants, and admits a waiting run when its turn comes."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from dataclasses import replace

from actions.base import clock
from actions.base.clock import Moment
from actions.catalogue.launch import EXEC, Launch
from actions.health import pauses
from actions.runs import notices, service_lock
from actions.runs.admission import A_FREE_PLACE, Places, Wait, admit
from store import queue, runs
from store.database import Reader, Store, Writer
from store.runs import ITS_PAUSE, Run

Remake = Callable[[Run], Awaitable[Launch]]
"""Makes a run's launch again from the current settings, since no environment is stored."""

_PAGE = 20


class Queueing:
    """One process's share in moving the queue. It admits only the runs that it can launch."""

    def __init__(self, store: Store, remake: Remake | None) -> None:
        self._store = store
        self._remake = remake
        self._held: dict[int, Launch] = {}
        """The launches that cannot be remade from settings, by the number of the first attempt."""
        self._carried_over_to: str | None = None
        self.is_in_the_service = False
        self.next_retry_tick = float("inf")

    @property
    def is_unserved(self) -> bool:
        return not (self.is_in_the_service or service_lock.is_served(self._store.folder))

    def hold(self, run: Run, launch: Launch) -> None:
        """Keep the launch of a run that may start later and cannot be remade."""
        if _needs_its_requester(run) and (run.waiting_for or run.retries):
            self._held[run.first_number] = launch

    async def admit_the_next(self, limit: int) -> list[Run]:
        """Admit the runs whose turn has come, and return them. The caller must launch them."""
        db, now = self._store.read, clock.now()
        admitted, held = [], None
        self.next_retry_tick = float("inf")
        await self._drop_held_launches()
        if now.boot != self._carried_over_to:
            await self._carry_over(now)
        async for run in _next_in_line(db, limit):
            if run.waiting_for == ITS_PAUSE:
                held = held or await pauses.read(db, now.at)
                if held.until(run.action, now.at):
                    continue
            elif run.delay and now.tick < run.ready_tick:
                self.next_retry_tick = min(self.next_retry_tick, run.ready_tick)
                continue
            elif run.has_waited_too_long(now.boot, now.tick):
                continue  # The judge fails it.
            if self._is_ours(run) and await _wait_has_changed(db, run, limit):
                async with self._store.write() as tx:
                    admitted += await _admit_or_requeue(tx, run.number, limit)
        return admitted

    async def launch_of(self, run: Run) -> Launch:
        if held := self._held.get(run.first_number):
            return held
        assert self._remake is not None
        return await self._remake(run)

    def _is_ours(self, run: Run) -> bool:
        if _needs_its_requester(run):
            return run.first_number in self._held
        return self._remake is not None and (self.is_in_the_service or self.is_unserved)

    async def _drop_held_launches(self) -> None:
        """Drop each held launch, and so its environment, once no attempt can need it."""
        if held := {*self._held}:
            for number in held - await queue.yet_to_launch(self._store.read, held):
                self._held.pop(number, None)

    async def _carry_over(self, now: Moment) -> None:
        """Rebase waiting runs on this boot's ticks.

        A `wait_limit` restarts, and a retry's delay goes on.
        """
        earlier = await queue.from_another_boot(self._store.read, now.boot)
        if outlasting := [run for run in earlier if can_be_remade(run)]:
            async with self._store.write() as tx:
                for run in outlasting:
                    waited = min(max(0, now.at - run.triggered_at), run.delay)
                    await queue.restart_wait(tx, run, now.boot, now.tick - waited)
        self._carried_over_to = now.boot


def can_be_remade(run: Run) -> bool:
    """Whether any process can launch a run.

    A step needs its driver, and an `exec` its environment.
    """
    return run.parent is None and run.action != EXEC


async def pause(tx: Writer, actions: Iterable[str]) -> None:
    """Hold what these schedules have waiting, until their pauses end."""
    for run in await queue.scheduled(tx, actions):
        await queue.pause(tx, run)
        await notices.update_card(tx, run)


async def pause_with_its_schedule(tx: Writer, run: Run) -> bool:
    now = clock.now().at
    if run.origin != "schedule" or not (await pauses.read(tx, now)).until(run.action, now):
        return False
    await queue.pause(tx, run)
    return True


def _needs_its_requester(run: Run) -> bool:
    """Whether only the process that asked for a run can launch it.

    A run that carries a message has variables of its own, and is asked for again after a restart.
    """
    return not can_be_remade(run) or run.carries_a_message


async def _next_in_line(db: Reader, limit: int) -> AsyncIterator[Run]:
    """Yield the runs that may be next, in pages.

    Once all places are taken, skip those that need one.
    """
    page = await queue.next_in_line(db, None, 0, _PAGE)
    while True:
        for run in page:
            yield run
        if len(page) < _PAGE:
            return
        taken, _ = await queue.places_taken(db)
        but_for = A_FREE_PLACE if taken >= limit else None
        page = await queue.next_in_line(db, but_for, page[-1].number, _PAGE)


async def _wait_of(db: Reader, run: Run, limit: int) -> Wait | None:
    tick = clock.now().tick
    decision = admit(run, await places_for(db, run, limit, tick), tick, queues=True)
    return decision if isinstance(decision, Wait) else None


async def _wait_has_changed(db: Reader, run: Run, limit: int) -> bool:
    return await _wait_of(db, run, limit) != Wait(run.waiting_for or "", run.behind)


async def _admit_or_requeue(tx: Writer, number: int, limit: int) -> list[Run]:
    """Admit a waiting run, or note what it waits for now."""
    run, now = await runs.by_number(tx, number), clock.now()
    if run is None or not run.waiting_for or await pause_with_its_schedule(tx, run):
        return []
    if wait := await _wait_of(tx, run, limit):
        if run.waiting_for == ITS_PAUSE and run.ready_tick < now.tick:  # Its limit begins now.
            await queue.restart_wait(tx, run, now.boot, now.tick - run.delay)
        await queue.wait(tx, run, wait.waiting_for, wait.behind)
        await notices.update_card(tx, run)
        return []
    await queue.admit(tx, run, now.boot, now.tick)
    return list(filter(None, [await runs.by_number(tx, number)]))


async def places_for(db: Reader, run: Run, limit: int, tick: float) -> Places:
    """Gather what admission needs to know for a run."""
    key = run.exclusive_key or run.awaited_key
    parent = await runs.by_number(db, run.parent) if run.parent else None
    # A step does not queue behind those who may be waiting for its own pipeline to end.
    ahead = await queue.last_awaiting(db, key, run.number, tick) if key and not parent else None
    locked_by, inherited = {}, {*map(queue.lock_key, parent.locks if parent else ())}
    for lock in sorted(name for name in run.locks if queue.lock_key(name) not in inherited):
        other = await queue.last_awaiting_lock(db, lock, run.number)
        if other := other or await queue.lock_holder(db, lock):
            locked_by[lock] = other
    holder = await runs.holding(db, key) if key else None
    places = Places(limit, *await queue.places_taken(db), holder, ahead, locked_by)
    if run.was_due and not key:
        places = replace(places, own=await queue.under_way(db, run))
    if run.waiting_for or not (waiting := await queue.length(db)):
        return places
    return replace(places, twin=await queue.waiting_twin(db, run), waiting=waiting)


async def in_the_way_of(db: Reader, run: Run, limit: int, with_places: bool) -> list[Run]:
    """The runs that keep this one from starting.

    With `with_places`, that includes every admitted run if no place is free.
    """
    places = await places_for(db, run, limit, clock.now().tick)
    others = [places.holder, places.ahead, places.twin, *places.locked_by.values()]
    if with_places and (places.taken >= limit or places.own >= places.share):
        others += await queue.admitted(db)
    return list({other.number: other for other in others if other}.values())
