"""What an operator can do about a problem: dismiss it, or forget its cron line."""

from collections.abc import Sequence
from dataclasses import replace

from actions.base.refusal import Refusal
from actions.jobs.listing import JobStatus
from actions.problems import rules
from store import jobs, problems, runs
from store.database import Store
from store.jobs import Job
from store.problems import Problem


async def dismiss(store: Store, seen: Sequence[Problem], job: Job | None, now: float) -> None:
    """Dismiss the problems of one subject. One that has changed since it was `seen` stays open."""
    if not (chosen := [each for each in seen if rules.can_be_dismissed(each, job)]):
        raise Refusal("That lasts until there is evidence that it is over", "Mute it, or fix it.")
    async with store.write() as tx:
        subject, meant = chosen[0].subject, {(each.key, each.run) for each in chosen}
        known = [p for p in await problems.about(tx, subject) if (p.key, p.run) in meant]
        for problem in known:
            if (job := await jobs.get(tx, subject)) and problem.kind == "shrunk":
                size, last = problem.facts["bytes"], await runs.last_number(tx)
                await jobs.put(tx, replace(job, usual_bytes=size, sizes_from=last))
            elif job and problem.failed_runs:
                await jobs.put(tx, replace(job, is_dismissed=True))
        ended = (each.ended(now, rules.DISMISSED, is_set_aside=True) for each in known)
        await problems.save(tx, ended, now)


async def forget(store: Store, status: JobStatus, now: float) -> None:
    """Delete a cron line's job, and end its problems."""
    if not status.job.is_a_line:
        raise Refusal(f"{status.name} is no cron line", "Remove an action from the settings.")
    async with store.write() as tx:
        await jobs.drop(tx, status.job.key)
        await jobs.drop_pruned_line(tx, status.name)
        known = await problems.about(tx, status.job.key)
        await problems.save(tx, rules.set_aside(known, "Its line was forgotten.", now), now)
