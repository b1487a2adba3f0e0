"""Makes a restored database safe to go on with, in the transaction that finds it to be a copy.

Its original may have gone on, so all that the copy has yet to do may have been done already.
"""

import os
import time
from contextlib import suppress
from dataclasses import replace
from datetime import tzinfo
from pathlib import Path
from zoneinfo import ZoneInfo

import psutil

from actions.base import clock
from actions.base.cron import Expression
from actions.base.local_zone import NO_SUCH_ZONE, local_zone
from actions.keeper import files, processes
from actions.runs import launcher, notices, rebuilding
from actions.runs.folder import RUNS, TOLD, RunFolder, Spec
from actions.runs.judge import FolderEvidence, judge
from actions.runs.rebuilding import NOT_STARTED, FoundRun, LaterAttempts
from store import jobs, outbox, problems, queue, restoring, runs, steps
from store.cause import Cause
from store.database import Reader, Writer
from store.files import birth_time
from store.runs import Ending, Run

_END_UNKNOWN = "it was open in a copy that was restored, and how it ended is not known"
_GOES_ON = "it goes on outside the copy that was restored, which cannot learn how it ends"
_ANSWER_WITHIN = 3.0


async def close_open_runs(
    tx: Writer, state_dir: Path, later: list[FoundRun], elsewhere: list[str]
) -> list[str]:
    """End each open run that is not really going. Return the ids of those with unknown ends."""
    going, unknown, attempts = [], [], rebuilding.attempts_among(later)
    seen = [(run, _evidence(state_dir, run)) for run in await runs.still_open(tx)]
    for run, evidence in seen:
        if evidence.locked or run.imported or (run.parent in going and not evidence.claimed):
            going.append(run.number)
    await restoring.mark_unsent_in_doubt(tx, going, await _already_told(tx, state_dir))
    for problem in await problems.of_kinds(tx, "failing"):
        if problem.run and _was_told(state_dir, problem.run):
            await problems.assume_told(tx, problem.subject, clock.now().at, only=problems.FRONT)
    for run, evidence in sorted(seen, key=lambda each: each[0].parent is None):
        if run.number in going:
            continue
        await _rebuild_clean_ups(tx, run, later, attempts)
        if evidence.result or (evidence.cancel_asked and not evidence.claimed):
            verdict = rebuilding.judged(run, evidence, clock.now())
            if not (await rebuilding.end(tx, run, verdict, attempts)).next_attempt:
                await notices.update_card(tx, run)
            continue
        # Its card may show its true end by now, and its job's health has no result to go by.
        await runs.end(tx, run.number, _ending(run, evidence, run.run_id in elsewhere))
        if run.parent is None and run.run_id not in elsewhere:
            unknown.append(run.run_id)
    for run, evidence in seen:
        if evidence.locked and run.waiting_for:
            await _admit(tx, run)
    return unknown


async def reschedule_lines(tx: Writer, state_dir: Path, now: float) -> None:
    """Move each overdue cron line to its next time: it may have run after the copy was taken."""
    for job in await jobs.expected(tx):
        is_late = any(each.kind == "late" for each in await problems.about(tx, job.key))
        if is_late or (job.due_at or now) > now:
            continue
        for run in await jobs.latest_runs(tx, job.key, 1):
            with suppress(OSError):
                spec = RunFolder.of(state_dir, run.number).read(files.SPEC, Spec)
                if line := spec and spec.expected:
                    due_at = next(Expression.parse(line.cron).times(_zone(line.zone), now))
                    await jobs.put(tx, replace(job, due_at=due_at, late_at=due_at + line.grace))


async def has_copied_folders(db: Reader, state_dir: Path) -> bool:
    """Detect a copy of a database that has no lineage yet, by the folders of its waiting runs.

    Only a copied file is born after it was last written. Only this boot's runs count, since an
    earlier copy may have been in use for a long time.
    """
    for run in await runs.still_open(db):
        if run.waiting_for and run.boot == clock.now().boot:
            file = RunFolder.of(state_dir, run.number).path / files.SPARE_CANCEL
            with suppress(OSError):
                if (born := birth_time(file)) and born > file.stat().st_mtime_ns:
                    return True
    return False


async def _rebuild_clean_ups(
    tx: Writer, run: Run, later: list[FoundRun], attempts: LaterAttempts
) -> None:
    """Record the clean-ups that began after the copy, or they would seem not to have run."""
    for step in await steps.of(tx, run.number):
        for each in later if step.is_a_clean_up else ():
            if (each.run.parent, each.run.action) == (run.number, step.name):
                if not await runs.by_number(tx, each.run.number):
                    await rebuilding.add(tx, each, attempts)
                await steps.put(tx, replace(step, child=each.run.number))


async def _admit(tx: Writer, run: Run) -> None:
    """Admit a run that started after the copy was taken, so that nothing starts beside it."""
    if not (run.awaited_key and await runs.holding(tx, run.awaited_key)):
        await queue.admit(tx, run, clock.now().boot, clock.now().tick)


def _ending(run: Run, evidence: FolderEvidence, goes_on: bool) -> Ending:
    now = clock.now()
    if run.state == "triggered" and not evidence.claimed:
        return Ending("cancelled", Cause.CANCELLED, now.at, _GOES_ON if goes_on else NOT_STARTED)
    if goes_on:
        return Ending("failed", Cause.LOST, now.at, _GOES_ON)
    suspicion = judge(run, evidence, now).suspicion
    has_orphans = suspicion is not None and suspicion.has_orphans
    return Ending("failed", Cause.LOST, now.at, _END_UNKNOWN, has_orphans=has_orphans)


async def _already_told(db: Reader, state_dir: Path) -> list[int]:
    numbers = {notice.run for notice in await outbox.pending(db) if notice.run and notice.alert}
    return [number for number in numbers if _was_told(state_dir, number)]


def _was_told(state_dir: Path, run: int) -> bool:
    return (RunFolder.of(state_dir, run).path / TOLD).exists()


def _evidence(state_dir: Path, run: Run) -> FolderEvidence:
    return launcher.observe(RunFolder.of(state_dir, run.number))


def _zone(name: str) -> tzinfo:
    try:
        return ZoneInfo(name)
    except NO_SUCH_ZONE:
        return local_zone()


def reattach(state_dir: Path) -> list[str]:
    """Have living keepers write their files again. Return the ids of the runs that stay outside."""
    runs_dir, asked_at = Path(os.path.realpath(state_dir / RUNS)), clock.now().tick
    keepers, outside = _keepers_of(runs_dir), []
    for keeper in keepers.values():
        with suppress(psutil.Error):
            keeper.send_signal(files.RESTORED)
    for run_id, keeper in keepers.items():
        with suppress(psutil.Error):  # It has ended meanwhile.
            if not _comes_back(keeper, runs_dir, asked_at):
                outside.append(run_id)
    return sorted(outside)


def _keepers_of(runs_dir: Path) -> dict[str, psutil.Process]:
    """The living keepers by run id. They are found through the markers that their workers carry."""
    keepers = {}
    for pid in processes.carrying({"RUNVIGIL_RUNS_DIR": str(runs_dir)}):
        with suppress(psutil.Error, KeyError):
            worker = psutil.Process(pid)
            parent = worker.parent()
            if parent and any(word.endswith("keeper/start.py") for word in parent.cmdline()):
                keepers[worker.environ()["RUNVIGIL_RUN_ID"]] = parent
    return keepers


def _comes_back(keeper: psutil.Process, runs_dir: Path, asked_at: float) -> bool:
    """Whether a keeper has put its files in this state folder.

    One whose folder was moved out of the way follows that folder, and does not come back.
    """
    while True:
        held = (Path(file.path) for file in keeper.open_files())
        folder = next((file.parent for file in held if file.name == files.TRANSCRIPT), None)
        evidence = launcher.observe(RunFolder(folder)) if folder else None
        if evidence and evidence.result:
            return True  # Only what it has left running is alive.
        if folder and folder.parent != runs_dir:
            return False
        is_locked = evidence is not None and evidence.locked
        has_beaten = evidence and evidence.heartbeat and evidence.heartbeat.tick >= asked_at
        if (is_locked and has_beaten) or clock.now().tick > asked_at + _ANSWER_WITHIN:
            return is_locked
        time.sleep(0.01)
