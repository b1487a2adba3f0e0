"""Counts the runs of 0.1.0, and those that a process of an earlier release ends later."""

from collections.abc import Collection
from dataclasses import replace

from actions.health import registry, rules
from actions.problems import recording
from actions.problems.rules import by_its_results
from store import jobs, marks, outbox, problems
from store.database import Store, Writer
from store.jobs import Job
from store.outbox import StoredNotice

_TO_SEED = "jobs", "to seed"
_REPLAYED = 100


async def catch_up(store: Store, now: float, action_names: Collection[str]) -> None:
    """A failure that 0.1.0 has told of in its own way raises no second alert."""
    if not (await marks.get(store.read, *_TO_SEED) or await jobs.uncounted(store.read)):
        return
    async with store.write() as tx:
        if await marks.get(tx, *_TO_SEED):
            for key in await jobs.keys_of_earlier_runs(tx, now - rules.COUNTS_FOR):
                await _seed(tx, key, now, action_names)
            await marks.drop(tx, *_TO_SEED)
        for run in await jobs.uncounted(tx):
            if run.next_attempt:
                await jobs.mark_counted(tx, run.number)
            else:
                await recording.count(tx, run, now, was_told=bool(await _alert_of(tx, run.number)))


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
    if wrong := [*by_its_results(job, [], now)]:
        await problems.save(tx, wrong, now)
        await problems.assume_told(tx, key, now)
        if alert := streak and await _alert_of(tx, streak.alerted_run):  # Later failures edit it.
            *_, (_, told) = (await problems.as_told(tx, problems.FRONT, [key]))[key]
            told = replace(told, chat=alert.sent_chat, message_id=alert.message_id)
            await problems.note_told(tx, [told])


async def _alert_of(tx: Writer, run: int) -> StoredNotice | None:
    return await outbox.of_any_kind(tx, outbox.subject_of(run), ["failure"], "")
