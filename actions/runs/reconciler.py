"""Brings the store up to date with the evidence: observe, judge, and commit what follows."""

import asyncio
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace

from actions.base import clock
from actions.keeper import files
from actions.problems import recording
from actions.problems.warnings import OutputLost, warnings_of
from actions.runs import launcher, notices, orphans, retries
from actions.runs.folder import RunFolder
from actions.runs.judge import Verdict, judge
from store import queue, runs
from store.cause import Cause
from store.database import Store, Writer
from store.errors import StoreError
from store.runs import Ending, Heartbeat, Run

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Finding:
    """A run after it has been reconciled."""

    run: Run
    suspicion: Ending | None = None
    """How the judge would have failed the run, had `mark_failed` been set."""
    newly_failed: bool = False
    error: Exception | None = None
    """The error that kept the run from being judged."""

    @property
    def effective_state(self) -> str:
        return self.suspicion.state if self.suspicion else self.run.state


async def reconcile(store: Store, known: Sequence[Run], *, mark_failed: bool) -> list[Finding]:
    """Take in starts, heartbeats and results. With `mark_failed`, also fail runs on suspicion."""
    open_runs = [run for run in known if run.is_open]
    findings = {run.number: Finding(run) for run in known}
    verdicts = await asyncio.to_thread(_judge_all, store, open_runs, findings) if open_runs else {}
    news = []
    for run in known:
        if (verdict := verdicts.get(run.number)) is None:
            continue
        findings[run.number] = Finding(run, verdict.suspicion)
        if (mark_failed and verdict.suspicion) or _changes_anything(run, verdict):
            news.append((run, verdict))
    # As the service would have seen them, since a job's health is that of its last result.
    news.sort(key=lambda each: each[1].ending.at if each[1].ending else float("inf"))
    if news:
        async with store.write() as tx:
            for run, verdict in news:
                with _isolating(run, findings):
                    async with tx.savepoint():
                        if mark_failed and verdict.suspicion:
                            findings[run.number] = await _mark_failed(tx, store, run)
                        else:
                            findings[run.number] = await record(tx, run, verdict, store)
    return list(findings.values())


async def reconcile_one(store: Store, run: Run, *, mark_failed: bool) -> Finding:
    [finding] = await reconcile(store, [run], mark_failed=mark_failed)
    return finding


async def record(tx: Writer, seen: Run, verdict: Verdict, store: Store | None = None) -> Finding:
    """Write a verdict with its consequences. Of two racing writers, the second writes nothing.

    With `store`, which is needed for another attempt's folder, a failure may be retried.
    """
    now = clock.now().at
    run = await runs.by_number(tx, seen.number) or seen
    # Another reader may have taken in a later heartbeat since we looked; the next look fixes that.
    if run == seen or verdict.ending:
        if verdict.heartbeat and await runs.take_heartbeat(tx, run, verdict.heartbeat):
            await notices.tell_heartbeat(tx, run, verdict.heartbeat)
        await _take_warnings(tx, run, verdict, now)
    ended = verdict.ending is not None and await runs.end(tx, run.number, verdict.ending)
    run = await runs.by_number(tx, run.number) or run
    if ended and verdict.was_told:
        await recording.count(tx, run, now, was_told=True)
    elif ended and store and (retried := await retries.retry(tx, store, run)):
        return Finding(retried)
    elif ended:
        await notices.tell_ending(tx, run, now)
    for child in await runs.open_children(tx, run.number) if ended else ():
        if child.waiting_for:  # Only its parent's driver could have launched it.
            await record(tx, child, Verdict(ending=Ending("cancelled", Cause.CANCELLED, now)))
    if ended and run.state == "completed" and run.job_key:
        # The owner has paused the job, mended it and run it. The old attempt must not follow.
        for retry in await queue.paused_retries(tx, run.job_key):
            await record(tx, retry, Verdict(ending=Ending("cancelled", Cause.CANCELLED, now)))
    return Finding(run, verdict.suspicion if run.is_open else None, ended and run.state == "failed")


async def _take_warnings(tx: Writer, run: Run, verdict: Verdict, now: float) -> None:
    """Store a run's warnings. Once it has ended, only lost output is still worth a new one."""
    known, found = warnings_of(run), verdict.warnings
    if verdict.ending:
        found = [*known, *(w for w in found if isinstance(w, OutputLost) and w not in known)]
    is_swapped = found != known and await runs.swap_warnings(tx, run, [*map(str, found)])
    beat = None if verdict.ending else verdict.heartbeat
    if is_swapped or (beat and beat.report.limit != run.report.limit):
        await recording.note_warnings(tx, now)


async def stop_orphans(store: Store, run: Run) -> None:
    """Stop what a run left alive.

    Its flag is cleared last, so that a crash leaves it to be redone.
    """
    if run.has_orphans:
        for child in await runs.open_children(store.read, run.number):
            launcher.ask(RunFolder.of(store.folder, child.number), files.CANCEL)
        await orphans.stop(RunFolder.of(store.folder, run.number), run)
        async with store.write() as tx:
            await runs.clear_orphans(tx, run.number)


async def _mark_failed(tx: Writer, store: Store, run: Run) -> Finding:
    """Judge a suspect run again under the write lock, and fail it unless a result has come."""
    if run.waiting_for:
        run = await runs.by_number(tx, run.number) or run
    verdict = await asyncio.to_thread(_judge_one, store, run)
    final = replace(verdict, ending=verdict.ending or verdict.suspicion, suspicion=None)
    return await record(tx, run, final, store)


def _judge_all(
    store: Store, open_runs: list[Run], findings: dict[int, Finding]
) -> dict[int, Verdict]:
    verdicts = {}
    for run in open_runs:
        with _isolating(run, findings):
            verdict = _judge_one(store, run)
            # A heartbeat can be read while it is being written, so a suspicion needs a second look.
            verdicts[run.number] = _judge_one(store, run) if verdict.suspicion else verdict
    return verdicts


def _judge_one(store: Store, run: Run) -> Verdict:
    now = clock.now()  # Taken first, so that a slow disk cannot make the evidence look old.
    return judge(run, launcher.observe(RunFolder.of(store.folder, run.number)), now)


def _changes_anything(run: Run, verdict: Verdict) -> bool:
    has_new_heartbeat = verdict.heartbeat is not None and any(
        getattr(verdict.heartbeat, sign.name) != getattr(run, sign.name)
        for sign in fields(Heartbeat)
    )
    return has_new_heartbeat or verdict.ending is not None or verdict.warnings != warnings_of(run)


@contextmanager
def _isolating(run: Run, findings: dict[int, Finding]) -> Iterator[None]:
    """Turn an error with one run into its finding, so that the other runs are still judged."""
    try:
        yield
    except StoreError:
        raise
    except Exception as error:
        log.warning("Could not judge %s, but the other runs: %r", run.run_id, error)
        findings[run.number] = Finding(run, error=error)
