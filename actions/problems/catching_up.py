"""Counts the runs that 0.1.0 ended: before the upgrade, or in a process that has outlived it."""

from collections.abc import Collection
from dataclasses import replace

from actions.health import registry, rules
from actions.problems import recording
from actions.problems.rules import by_its_results
from store import jobs, marks, problems
from store.database import Store, Writer
from store.jobs import Job

_TO_SEED = "jobs", "to seed"
_REPLAYED = 100


async def catch_up(store: Store, now: float, action_names: Collection[str]) -> None:
    """It raises no alert, since that release has told of each failure in its own way."""
    if not (await marks.get(store.read, *_TO_SEED) or await jobs.uncounted(store.read)):
        return
    async with store.write() as tx:
        if await marks.get(tx, *_TO_SEED):
            for key in await jobs.keys_of_earlier_runs(tx, now - rules.COUNTS_FOR):
                await _seed(tx, key, now, action_names)
            await marks.drop(tx, *_TO_SEED)
        for run in await jobs.uncounted(tx):
            await recording.count(tx, run, now, was_told=run.state == "failed")


async def _seed(tx: Writer, key: str, now: float, action_names: Collection[str]) -> None:
    uncounted = {run.number for run in await jobs.uncounted(tx)}
    latest = await jobs.latest_runs(tx, key, _REPLAYED)
    unasked = next((run for run in latest if run.origin in ("cron", "schedule")), latest[0])
    if (found := await registry.job_of(tx, unasked, action_names)) is None:
        return
    job = Job(key, found.name, found.action, found.kind, found.recurs, last_run_id=latest[0].run_id)
    for run in reversed(latest):
        if not run.is_open and run.number not in uncounted:
            job = rules.after(job, run)
    totals = await jobs.totals(tx, key)
    completed, failed, cancelled = (
        totals.get(state, (0, None)) for state in ("completed", "failed", "cancelled")
    )
    job = replace(job, completed=completed[0], failed=failed[0], cancelled=cancelled[0])
    job = replace(job, last_success_at=completed[1])
    if (streak := await jobs.take_streak(tx, key)) and job.failures:
        job = replace(job, recurs=True)
        if streak.failures > job.failures:
            job = replace(job, failures=streak.failures, incident_failures=streak.failures)
            job = replace(job, since=streak.since, incident_since=streak.since)
    if job.kind != "one-off" or job.failures:
        await jobs.put(tx, job)
        await problems.save(tx, by_its_results(job, [], now), now)
        await problems.assume_told(tx, key, now)
