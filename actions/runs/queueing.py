"""Admits waiting runs when their turn comes. Whoever can launch one may; only one admits it."""

from collections.abc import Awaitable, Callable

from actions.base import clock
from actions.catalogue.launch import EXEC, Launch
from actions.runs import notices, service_lock
from actions.runs.admission import Wait, admit
from actions.runs.places import places_for
from store import queue, runs
from store.database import Reader, Store, Writer
from store.runs import Run

Remake = Callable[[Run], Awaitable[Launch]]
"""By today's settings, since no environment is stored."""


class Queueing:
    def __init__(self, store: Store, remake: Remake | None) -> None:
        self._store = store
        self._remake = remake
        self._held: dict[int, Launch] = {}
        """Those that no settings can make again, by the number of the first attempt."""
        self.is_the_services = False
        self.look_again_at = float("inf")
        """When the next retry is due."""

    @property
    def is_unserved(self) -> bool:
        return not (self.is_the_services or service_lock.is_served(self._store.folder))

    def hold(self, run: Run, launch: Launch) -> None:
        if _needs_its_requester(run) and (run.waiting_for or run.retries):
            self._held[run.first_attempt or run.number] = launch

    async def admit_the_next(self, limit: int) -> list[Run]:
        """Return those that we have admitted, and must launch."""
        admitted, now = [], clock.now().at
        self.look_again_at = float("inf")
        for run in await queue.to_look_at(self._store.read, now):
            if run.not_before and now < run.not_before:
                self.look_again_at = min(self.look_again_at, run.not_before)
            elif run.gives_up_at and run.gives_up_at <= now:
                continue  # The judge fails it.
            elif self._is_ours(run) and await _has_news(self._store.read, run, limit):
                async with self._store.write() as tx:
                    admitted += await _move(tx, run, limit)
        return admitted

    async def launch_of(self, run: Run) -> Launch:
        if held := self._held.get(run.first_attempt or run.number):
            return held
        assert self._remake is not None
        return await self._remake(run)

    def _is_ours(self, run: Run) -> bool:
        if _needs_its_requester(run):
            return (run.first_attempt or run.number) in self._held
        return self._remake is not None and (self.is_the_services or self.is_unserved)


def can_be_remade(run: Run) -> bool:
    """A step is its driver's to launch. No environment is a stand-in for that of an `exec`."""
    return run.parent is None and run.action != EXEC


def _needs_its_requester(run: Run) -> bool:
    """A ledger's dispatch has variables of its own, and is asked for again after a restart."""
    return not can_be_remade(run) or (run.origin == "ledger" and run.request is not None)


async def _wait_of(db: Reader, run: Run, limit: int) -> Wait | None:
    now = clock.now().at
    decision = admit(run, await places_for(db, run, limit, now), now, queues=True)
    return decision if isinstance(decision, Wait) else None


async def _has_news(db: Reader, run: Run, limit: int) -> bool:
    return await _wait_of(db, run, limit) != Wait(run.waiting_for or "", run.behind)


async def _move(tx: Writer, run: Run, limit: int) -> list[Run]:
    """Admit it, or note what it waits for now."""
    if wait := await _wait_of(tx, run, limit):
        await queue.wait(tx, run, wait.waiting_for, wait.behind)
        await notices.tell_of_its_card(tx, run)
        return []
    now = clock.now()
    if not await queue.admit(tx, run, now.boot, now.tick):
        return []
    return list(filter(None, [await runs.by_number(tx, run.number)]))
