"""Detects a lost or restored database when the store is opened, recovers, and alerts once.

A run folder that has no record gets one again. A folder is made inside its record's transaction, so
under the write lock a folder without a record is never merely early.
"""

import asyncio
import os
import shutil
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import field, replace
from pathlib import Path
from typing import TypeVar

from actions import features
from actions.base import clock, notes
from actions.base.durations import MINUTE
from actions.base.values import as_number
from actions.runs import launcher, migration, rebuilding, restores
from actions.runs.folder import RUNS, RunFolder
from actions.runs.rebuilding import FoundRun
from store import lineage, outbox, restoring, runs
from store.database import Reader, Store, Writer
from store.errors import StoreError
from store.lineage import Arrival, Provenance
from store.outbox import Notice, StoredNotice
from store.runs import Run

_BATCH = 200
_ONE_LOSS = 10 * MINUTE
"""Losses within this time share one alert, since several processes may each find a part."""
_SUBJECT = "store"

T = TypeVar("T")


class StoreLost(Notice, kind="store_lost"):
    """The database was lost, or restored from a copy. The counts are of the runs taken up."""

    runs: int
    open: int
    failed: int
    is_a_copy: bool = False
    as_of: float | None = None
    not_started: list[str] = field(default_factory=list)
    """The ids of the runs that were open or waiting, and are not known to have ended."""
    elsewhere: list[str] = field(default_factory=list)
    """The ids of the runs that go on in a state folder that has been moved out of the way."""
    requests: int = 0
    kept_out: list[str] = field(default_factory=list)


async def recover(store: Store, action_names: Collection[str] = ()) -> None:
    """Recover from any loss or restore, and finish any migration.

    Every verb calls this, so it is cheap: it only looks for folders after the last recorded run.
    `action_names` are those that a migrated cron line must not be given.
    """
    if store.was_lost:
        store.was_lost = False
        note_a_loss(store)
    found = await _claimed_after_the_last(store)
    arrival = await _examine(store.read, store, found)
    if arrival and arrival.needs_recovery:
        found = await _recover_from_a_loss(store)
    elif arrival:
        try:
            async with store.write() as tx:
                arrival = await _examine(tx, store, found)
                if arrival and not arrival.needs_recovery:
                    await lineage.settle(tx, arrival, 0, clock.now().at)
        except StoreError:
            return  # It can still be read, as on a full disk. The next to open it tries again.
    lineage.watch(store)
    await _rebuild(store, found)
    await migration.create_jobs(store, action_names)


async def reconnect(store: Store) -> None:
    """Reopen and recover the database, if it was replaced under this process."""
    if store.was_replaced:
        await store.connect()
        try:
            await recover(store)
        except BaseException:
            store.disown()  # Nothing may be done with a copy that has not been made safe.
            raise


async def sweep(store: Store, pruned_before: float) -> None:
    """Rebuild the record of every folder that has none, or else remove the folder."""
    strays = []
    for batch in _batches(await asyncio.to_thread(_numbers, store)):
        strays += await runs.unknown_among(store.read, batch)
    old = await asyncio.to_thread(_untouched_since, store.folder, strays, pruned_before)
    await _rebuild(store, await _runs_in(store, sorted(set(strays) - old)))
    for number in strays:
        folder = RunFolder.of(store.folder, number)
        async with store.write() as tx:
            if await runs.unknown_among(tx, [number]) and (number in old or _is_empty(folder)):
                await asyncio.to_thread(shutil.rmtree, folder.path, ignore_errors=True)


def note_a_loss(store: Store) -> None:
    """Leave a note that the database is gone, since there may be no run folder to show it."""
    notes.leave(store.folder, StoreLost.kind, {"at": clock.now().at})


async def tell_a_noted_loss(store: Store) -> None:
    for note in notes.named(store.folder, StoreLost.kind):
        async with store.write() as tx:
            if not await _recent_alert(tx, note.facts.get("at", clock.now().at)):
                await _post(tx, StoreLost(0, 0, 0))
        note.remove()


async def _claimed_after_the_last(store: Store) -> list[FoundRun]:
    last = await runs.last_number(store.read)
    has_its_own, is_behind = (RunFolder.of(store.folder, n).path.is_dir() for n in (last, last + 1))
    if has_its_own and not is_behind:
        return []
    return await _runs_in(store, [n for n in await asyncio.to_thread(_numbers, store) if n > last])


async def _examine(db: Reader, store: Store, found: Sequence[FoundRun]) -> Arrival | None:
    """How the database differs from the one that was last seen here, or None if it does not."""
    highest = await lineage.highest_run(db)
    is_outdated = any(each.was_claimed and each.run.number > highest for each in found)
    if not is_outdated and not await lineage.is_settled(db):
        is_outdated = await restores.has_copied_folders(db, store.folder)
    return await lineage.examine(db, store, is_outdated=is_outdated)


async def _recover_from_a_loss(store: Store) -> list[FoundRun]:
    """Make a restored or new database safe, and return the runs that are still to be rebuilt.

    If several processes come at once, only one does so and posts the alert.
    """
    elsewhere = await asyncio.to_thread(restores.reattach, store.folder)
    last, numbers = await runs.last_number(store.read), await asyncio.to_thread(_numbers, store)
    found = await _runs_in(store, [n for n in numbers if n > last], after_a_loss=True)
    async with store.write() as tx:
        arrival = await _examine(tx, store, found)
        if not (arrival and arrival.needs_recovery):
            return [each for each in found if each.was_claimed]
        now, as_of = clock.now(), await restoring.last_activity(tx)
        highest = max(numbers, default=0)
        await lineage.settle(tx, arrival, highest, now.at)
        await restoring.skip_what_was_due(tx, now.boot)
        await restoring.void_buttons(tx)
        if not arrival.known or highest < max(each.runs for each in arrival.known):
            await restores.reschedule_lines(tx, store.folder, now.at)
        not_started = await restores.close_open_runs(tx, store.folder, found, elsewhere)
        not_started += [
            each.run.run_id for each in found if each.was_dropped and not each.run.parent
        ]
        told = StoreLost(
            *(0, 0, 0),
            is_a_copy=arrival.provenance is Provenance.COPY,
            as_of=as_of,
            not_started=not_started,
            elsewhere=elsewhere,
        )
        for feature in features.parts("actions", "upkeep"):  # See `retention` for the contract.
            told = await feature.restore(tx, told, arrival.residence.home, now.at)
        await _post(tx, told)
    return found


async def _runs_in(store: Store, numbers: list[int], after_a_loss: bool = False) -> list[FoundRun]:
    if not numbers:
        return []
    return await asyncio.to_thread(
        rebuilding.runs_in, store.folder, numbers, after_a_loss=after_a_loss
    )


async def _rebuild(store: Store, found: list[FoundRun]) -> None:
    attempts = rebuilding.attempts_among(found)
    for batch in _batches(found):
        async with store.write() as tx:
            unknown = await runs.unknown_among(tx, [each.run.number for each in batch])
            taken = [
                await rebuilding.add(tx, each, attempts)
                for each in batch
                if each.run.number in unknown
            ]
            if taken:
                await _report_rebuilt(tx, taken)


async def _report_rebuilt(tx: Writer, taken: list[Run]) -> None:
    """Add rebuilt runs to the recent alert of a loss, or post one."""
    told = await _recent_alert(tx, clock.now().at)
    old = StoreLost.read(told) if told else StoreLost(0, 0, 0)
    new = replace(
        old,
        runs=old.runs + len(taken),
        open=old.open + sum(run.is_open for run in taken),
        failed=old.failed + sum(run.state == "failed" and not run.next_attempt for run in taken),
    )
    await (outbox.revise_by_id(tx, told.id, new) if told else _post(tx, new))


async def _recent_alert(db: Reader, time: float) -> StoredNotice | None:
    told = await outbox.about(db, _SUBJECT, StoreLost)
    recent = (each for each in told if each.created_at > time - _ONE_LOSS)
    return max(recent, key=lambda each: each.id or 0, default=None)


async def _post(tx: Writer, told: StoreLost) -> None:
    now = clock.now().at
    await outbox.post(tx, told.addressed(_SUBJECT, now, str(now), alert=True))


def _numbers(store: Store) -> list[int]:
    with suppress(FileNotFoundError, NotADirectoryError):
        names = os.listdir(store.folder / RUNS)
        return sorted(n for name in names if (n := as_number(name)) and str(n) == name)
    return []


def _untouched_since(state_dir: Path, numbers: list[int], time: float) -> set[int]:
    old = set()
    for number in numbers:
        folder = RunFolder.of(state_dir, number)
        with suppress(OSError):
            if folder.path.stat().st_mtime < time and not launcher.observe(folder).locked:
                old.add(number)
    return old


def _is_empty(folder: RunFolder) -> bool:
    """Whether a folder has no output and no keeper. One with output is kept like any history."""
    with suppress(OSError):
        return not folder.transcript.stat().st_size and not launcher.observe(folder).locked
    return not launcher.observe(folder).locked


def _batches(items: list[T]) -> Iterator[list[T]]:
    return (items[start : start + _BATCH] for start in range(0, len(items), _BATCH))
