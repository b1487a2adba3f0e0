"""What an operator can do about a job: dismiss its failure, or forget a cron line."""

from dataclasses import replace

from actions.base.refusal import Refusal
from actions.jobs.listing import JobStatus
from store import jobs
from store.database import Store


async def dismiss(store: Store, status: JobStatus, result_run: int | None = None) -> None:
    """`result_run` is the failure that the operator has seen. A later one is not dismissed."""
    if status.job.recurs:
        raise Refusal(f"{status.name} recurs, so it fails until it passes", "Mute it, or fix it.")
    async with store.write() as tx:
        if job := await jobs.get(tx, status.job.key):
            if result_run not in (None, job.last_result_run):
                raise Refusal(f"{status.name} has run again since", "Look at its status.")
            await jobs.put(tx, replace(job, is_dismissed=True))


async def forget(store: Store, status: JobStatus) -> None:
    if not status.job.is_a_line:
        raise Refusal(f"{status.name} is no cron line", "Remove an action from the settings.")
    async with store.write() as tx:
        await jobs.drop(tx, status.job.key)
        await jobs.drop_pruned_line(tx, status.name)
