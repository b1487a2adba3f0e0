"""The parts of the migration from 0.1.0 that SQL cannot do."""

import shlex
from collections.abc import Collection
from dataclasses import replace

from actions.base import clock
from actions.base.masking import mask
from actions.health import registry, rules
from actions.keeper import files
from actions.problems.rules import by_its_results
from actions.runs.folder import RunFolder, Spec
from store import jobs, marks, outbox, problems
from store.database import Store, Writer
from store.jobs import Job

_PENDING = "jobs", "to seed"
"""The mark that the SQL migration leaves in a database that has runs and no jobs."""
_REPLAYED = 100


async def create_jobs(store: Store, action_names: Collection[str]) -> None:
    """Derive each job from its stored runs, once. A failure that was told raises no new alert."""
    if not await marks.get(store.read, *_PENDING):
        return
    async with store.write() as tx:
        if await marks.get(tx, *_PENDING):  # Another process may have come first.
            now = clock.now().at
            for key in await jobs.keys_of_earlier_runs(tx, now - rules.COUNTS_FOR):
                await _create_job(tx, key, now, action_names)
            await marks.drop(tx, *_PENDING)


async def _create_job(tx: Writer, key: str, now: float, action_names: Collection[str]) -> None:
    latest = await jobs.latest_runs(tx, key, _REPLAYED)
    unasked = next((run for run in latest if run.origin in ("cron", "schedule")), latest[0])
    if (found := await registry.job_of(tx, unasked, action_names)) is None:
        return
    job = Job(key, found.name, found.action, found.kind, found.recurs, last_run_id=latest[0].run_id)
    for run in reversed(latest):
        if not run.is_open:
            job = rules.after(job, run)
    totals = await jobs.totals(tx, key)
    job.completed, job.last_success_at = totals.get("completed", (0, None))
    job.failed, job.cancelled = (totals.get(state, (0,))[0] for state in ("failed", "cancelled"))
    if (streak := await jobs.take_streak(tx, key)) and job.failures:
        job.recurs = True
        if streak.failures > job.failures:
            job.failures = job.incident_failures = streak.failures
            job.since = job.incident_since = streak.since
    if job.kind != "one-off" or job.failures:
        await jobs.put(tx, job)
    if wrong := [*by_its_results(job, [], now)]:
        await problems.save(tx, wrong, now)
        await problems.assume_told(tx, key, now)
        if streak:
            await _adopt_alert(tx, key, streak.alerted_run)


async def _adopt_alert(tx: Writer, key: str, run: int) -> None:
    """Have the job's later failures edit the alert that was sent for this run."""
    if alert := await outbox.of_any_kind(tx, outbox.subject_of(run), ["failure"], ""):
        *_, (_, told) = (await problems.as_told(tx, problems.FRONT, [key]))[key]
        told = replace(told, chat=alert.sent_chat, message_id=alert.message_id)
        await problems.note_told(tx, [told])


def read_spec(folder: RunFolder) -> Spec | None:
    """Read a run's spec. If it has no record, derive one from the rest of it."""
    if (spec := folder.read(files.SPEC, Spec)) is None or spec.record:
        return spec
    launch, action, keeper, now = spec.job, spec.job["action"], spec.keeper, clock.now()
    written_at = (folder.path / files.SPEC).stat().st_mtime
    record = {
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
        "triggered_at": written_at,
        "boot": now.boot if written_at > now.at - now.tick else None,
    }
    return spec.model_copy(update={"record": record})
