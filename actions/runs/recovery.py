"""Run folders that have no record, after a crash or the loss of the database.

One that holds a run is taken up again. A folder is made inside its record's transaction, so under
the write lock no folder without a record is merely early.
"""

import asyncio
import os
import shlex
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

from actions.base import clock, notes
from actions.base.clock import Moment
from actions.base.durations import DAY, MINUTE
from actions.base.masking import mask
from actions.base.values import as_number
from actions.keeper import files
from actions.runs import launcher, reconciler
from actions.runs.folder import RUNS, RunFolder, Spec
from actions.runs.judge import FolderEvidence, Verdict, judge
from store import outbox, queue, runs
from store.database import Store, Writer
from store.outbox import Notice
from store.runs import Run

_BATCH = 200
_ONE_LOSS = 10 * MINUTE
"""Several processes may each find a part of it."""


@dataclass(frozen=True, slots=True)
class _Found:
    run: Run
    verdict: Verdict


class StoreLost(Notice, kind="store_lost"):
    runs: int
    open: int
    failed: int


async def take_up_the_latest(store: Store) -> None:
    """Cheap enough for every verb: a store that is behind its folders shows it at its end."""
    if store.was_lost:
        store.was_lost = False
        note_a_loss(store)
    last = await runs.last_number(store.read)
    has_its_own, is_behind = (RunFolder.of(store.folder, n).path.is_dir() for n in (last, last + 1))
    if is_behind or not has_its_own:
        await _take_up(store, [n for n in await asyncio.to_thread(_numbers, store) if n > last])


async def reconnect(store: Store) -> None:
    """For a process that goes on, though the database was replaced under it."""
    if store.was_replaced:
        await store.connect()
        await take_up_the_latest(store)


async def sweep(store: Store, pruned_before: float) -> None:
    """Take up or remove every folder that has no record."""
    strays = []
    for batch in _batches(await asyncio.to_thread(_numbers, store)):
        strays += await runs.unknown_among(store.read, batch)
    old = await asyncio.to_thread(_untouched_since, store.folder, strays, pruned_before)
    await _take_up(store, sorted(set(strays) - old))
    for number in strays:
        folder = RunFolder.of(store.folder, number)
        async with store.write() as tx:
            if await runs.unknown_among(tx, [number]) and (number in old or _is_empty(folder)):
                await asyncio.to_thread(shutil.rmtree, folder.path, ignore_errors=True)


def note_a_loss(store: Store) -> None:
    """For whoever finds the database gone, since there may be no folder to show it."""
    notes.leave(store.folder, StoreLost.kind, {})


async def tell_a_noted_loss(store: Store) -> None:
    for note in notes.named(store.folder, StoreLost.kind):
        async with store.write() as tx:
            await _tell(tx, [])
        note.remove()


async def _take_up(store: Store, numbers: list[int]) -> None:
    for batch in _batches(numbers):
        if found := await asyncio.to_thread(_runs_in, store.folder, batch):
            async with store.write() as tx:
                unknown = await runs.unknown_among(tx, [each.run.number for each in found])
                taken = [await _add(tx, each) for each in found if each.run.number in unknown]
                if taken:
                    await _tell(tx, taken)


async def _add(tx: Writer, found: _Found) -> Run:
    run, verdict = found.run, found.verdict
    key = run.exclusive_key
    if key and (verdict.ending or await runs.holding(tx, key)):
        run = replace(run, exclusive_key=None)
    # A dispatch's key holds a number that the new database will give out again.
    if run.request and (run.origin == "ledger" or await runs.by_request(tx, run.request)):
        run = replace(run, request=None)
    if await runs.by_id(tx, run.run_id):
        run = replace(run, run_id=f"{run.run_id}.{run.number}")
    await queue.add(tx, run)
    return (await reconciler.record(tx, run, verdict)).run


async def _tell(tx: Writer, taken: list[Run]) -> None:
    now = clock.now().at
    still_open = sum(run.is_open for run in taken)
    new = StoreLost(len(taken), still_open, sum(run.state == "failed" for run in taken))
    for told in await outbox.about(tx, "store", StoreLost):
        if abs(now - told.created_at) < _ONE_LOSS:
            if taken:
                old = StoreLost.read(told)
                both = StoreLost(old.runs + new.runs, old.open + new.open, old.failed + new.failed)
                await outbox.revise(tx, "store", both, told.episode)
            return
    await outbox.post(tx, new.addressed("store", now, str(now), alert=True))


def _runs_in(state_dir: Path, numbers: list[int]) -> list[_Found]:
    found = (_run_in(RunFolder.of(state_dir, number)) for number in numbers)
    return [each for each in found if each]


def _run_in(folder: RunFolder) -> _Found | None:
    """Only a keeper's claim shows that there was a run. A spec alone is an intent."""
    now, evidence = clock.now(), launcher.observe(folder)
    if not evidence.claimed or (spec := folder.read(files.SPEC, Spec)) is None:
        return None
    record = spec.record or _record_of_an_old(spec, folder, evidence, now)
    run = runs.from_triggered(record | {"number": folder.number})
    return _Found(run, _judged(run, evidence, now))


def _record_of_an_old(
    spec: Spec, folder: RunFolder, evidence: FolderEvidence, now: Moment
) -> dict[str, Any]:
    """As much as a spec of 0.1.0 tells."""
    launch, keeper, at = spec.job, spec.keeper, (folder.path / files.SPEC).stat().st_mtime
    action = launch["action"]
    return {
        "run_id": spec.run_id,
        "action": launch["name"],
        "choices": launch["choices"],
        "origin": "terminal",
        "command": mask(shlex.join(action["command"] or []), spec.secrets),
        "exclusive_key": None if action["overlap"] else launch["name"],
        "share_output": action["share_output"],
        "timeout_seconds": keeper.timeout,
        "heartbeat_interval_seconds": keeper.heartbeat,
        "stale_after": action["stale_after"],
        "stop_grace": keeper.stop_grace,
        "triggered_at": at,
        "boot": now.boot if evidence.locked or at > now.at - now.tick else None,
    }


def _judged(run: Run, evidence: FolderEvidence, now: Moment) -> Verdict:
    """Of the runs that have ended, only a recent failure that was never told is still news."""
    verdict = judge(run, evidence, now)
    ending = verdict.ending
    if verdict.suspicion and not evidence.locked:
        last_seen = verdict.heartbeat.heartbeat_at if verdict.heartbeat else run.triggered_at
        ending = replace(verdict.suspicion, at=last_seen)
    if ending is None:
        return verdict
    is_news = ending.state == "failed" and now.at - ending.at < DAY and not evidence.was_told
    return Verdict(verdict.heartbeat, ending=ending, was_told=not is_news)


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
    """Output that belongs to no run we can read is kept for as long as any history."""
    with suppress(OSError):
        return not folder.transcript.stat().st_size and not launcher.observe(folder).locked
    return not launcher.observe(folder).locked


def _batches(numbers: list[int]) -> Iterator[list[int]]:
    rest = iter(numbers)
    return iter(lambda: list(islice(rest, _BATCH)), [])
