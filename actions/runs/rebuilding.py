"""Rebuilds lost records from run folders, with their attempts and their jobs."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from actions.base import clock
from actions.base.clock import Moment
from actions.base.durations import DAY
from actions.health import registry
from actions.problems import recording
from actions.runs import launcher, migration, notices, reconciler
from actions.runs.admission import A_FREE_PLACE
from actions.runs.folder import RunFolder
from actions.runs.judge import FolderEvidence, Verdict, judge
from store import jobs, queue, runs
from store.cause import Cause
from store.database import Writer
from store.runs import ITS_RETRY, Ending, Run

NOT_STARTED = "it was waiting when the database was restored or lost, and was not started here"

LaterAttempts = Mapping[tuple[int, int], Run]
"""Retries, keyed by the number of the first attempt and by which attempt each is."""


@dataclass(frozen=True, slots=True)
class FoundRun:
    """A run that was read from its folder, and has no record yet."""

    run: Run
    verdict: Verdict
    was_claimed: bool
    action: dict[str, Any]
    """The action's `schedule` and `alert_after` at the trigger."""
    expected: tuple[float, float] | None
    """For a cron line: when it was due next, and from when it would be late."""

    @property
    def was_dropped(self) -> bool:
        return self.verdict.ending is not None and self.verdict.ending.reason == NOT_STARTED


def runs_in(state_dir: Path, numbers: Iterable[int], *, after_a_loss: bool) -> list[FoundRun]:
    """Read the runs in these folders.

    An unclaimed spec is skipped as the debris of a crash. After a loss, it is a run that was
    waiting.
    """
    found = (_run_in(RunFolder.of(state_dir, number), after_a_loss) for number in numbers)
    return [each for each in found if each]


def attempts_among(found: Iterable[FoundRun]) -> LaterAttempts:
    """Index the retries.

    A dropped one is left out, so the failure before it is counted and told.
    """
    kept = (each.run for each in found if not each.was_dropped)
    return {(run.first_attempt, run.attempt): run for run in kept if run.first_attempt}


async def add(tx: Writer, found: FoundRun, attempts: LaterAttempts) -> Run:
    """Record a found run, with its verdict and its job."""
    run, verdict = found.run, found.verdict
    key = run.exclusive_key
    if key and (verdict.ending or await runs.holding(tx, key)):
        run = replace(run, exclusive_key=None)
    # A dispatch's key holds a number that the new database will give out again.
    if run.request and (run.serves_other_work or await runs.by_request(tx, run.request)):
        run = replace(run, request=None)
    if await runs.by_id(tx, run.run_id):
        run = replace(run, run_id=f"{run.run_id}.{run.number}")
    await queue.add(tx, run)
    expected = await _restore_job(tx, run, found)
    if verdict.ending:
        run = await end(tx, run, verdict, attempts)
    else:
        run = (await reconciler.record(tx, run, verdict)).run
    if expected and (job := await jobs.get(tx, run.job_key or "")):
        await jobs.put(tx, replace(job, due_at=expected[0], late_at=expected[1]))
    return run


async def end(tx: Writer, run: Run, verdict: Verdict, attempts: LaterAttempts) -> Run:
    """Record the end of a run. It is never retried, since the lost database may have done so."""
    assert verdict.ending is not None
    if verdict.heartbeat:
        await runs.take_heartbeat(tx, run, verdict.heartbeat)
    await runs.end(tx, run.number, verdict.ending)
    run, now = await runs.by_number(tx, run.number) or run, clock.now().at
    if retry := attempts.get((run.first_number, run.attempt + 1)):
        await queue.link_retry(tx, run, retry)
        return replace(run, next_attempt=retry.number)
    if verdict.was_told:
        await recording.count(tx, run, now, was_told=True)
    else:
        await notices.tell_ending(tx, run, now)
    return run


def judged(run: Run, evidence: FolderEvidence, now: Moment) -> Verdict:
    """Judge a found run.

    Of those that have ended, only a recent, untold failure raises an alert.
    """
    verdict = judge(run, evidence, now)
    ending = verdict.ending
    if verdict.suspicion and not evidence.locked:
        last_seen = verdict.heartbeat.heartbeat_at if verdict.heartbeat else run.triggered_at
        ending = replace(verdict.suspicion, at=last_seen)
    if ending is None:
        return verdict
    is_news = ending.state == "failed" and now.at - ending.at < DAY and not evidence.was_told
    return Verdict(verdict.heartbeat, ending=ending, was_told=not is_news)


async def _restore_job(tx: Writer, run: Run, found: FoundRun) -> tuple[float, float] | None:
    """Restore a run's job as it was at the trigger, and return its cron line's expectation.

    The caller stores that afterwards, so that the line is not late while the run is being added.
    """
    job = await registry.job_of(tx, run)
    if job is None or job.kind == "one-off":
        return None
    expected = (job.due_at, job.late_at) if job.due_at and job.late_at else None
    recurs = job.recurs or bool(found.action.get("schedule"))
    if job.is_a_line and (found.expected or run.origin == "cron"):
        expected, recurs = found.expected, True
    job = replace(job, alert_after=found.action.get("alert_after", 1), last_run_id=run.run_id)
    await jobs.put(tx, replace(job, recurs=recurs, due_at=None, late_at=None))
    return expected


def _run_in(folder: RunFolder, after_a_loss: bool) -> FoundRun | None:
    now, evidence = clock.now(), launcher.observe(folder)
    has_waited = after_a_loss and not (evidence.fault or evidence.was_told)
    spec = migration.read_spec(folder) if evidence.claimed or has_waited else None
    if spec is None or spec.record is None:
        return None
    if (run := runs.from_triggered(spec.record | {"number": folder.number})) is None:
        return None
    if evidence.claimed:
        run = replace(run, boot=now.boot) if evidence.locked else run  # It may have waited long.
        verdict = judged(run, evidence, now)
    elif not evidence.cancel_asked and _has_a_driver(folder, run):
        run = replace(run, awaited_key=run.exclusive_key, exclusive_key=None)
        run = replace(run, waiting_for=ITS_RETRY if run.not_before else A_FREE_PLACE)
        verdict = Verdict()
    else:
        reason = None if evidence.cancel_asked else NOT_STARTED
        ending = Ending("cancelled", Cause.CANCELLED, run.triggered_at, reason)
        verdict = Verdict(ending=ending, was_told=True)
    line = spec.expected
    expected = (line.due_at, line.due_at + line.grace) if line else None
    action = {key: spec.job["action"].get(key) for key in ("schedule", "alert_after")}
    action = {key: value for key, value in action.items() if value}
    return FoundRun(run, verdict, evidence.claimed, action, expected)


def _has_a_driver(folder: RunFolder, run: Run) -> bool:
    """Whether a waiting step's parent is still alive, and so will launch it."""
    parent = RunFolder(folder.path.with_name(str(run.parent)))
    return run.parent is not None and launcher.observe(parent).locked
