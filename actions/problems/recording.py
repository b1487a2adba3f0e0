"""Opens and ends a job's problems, inside the transaction that makes the change."""

from dataclasses import replace

from actions.catalogue.catalogue import SELF_TEST
from actions.catalogue.launch import EXEC
from actions.health import registry, usual
from actions.health import rules as health
from actions.problems import rules
from store import jobs, problems, runs, steps
from store.database import Reader, Writer
from store.jobs import Job
from store.problems import Problem
from store.runs import Run


async def count(tx: Writer, run: Run, now: float, *, was_told: bool = False) -> bool:
    """Take in a run that has ended. Return whether it belongs to a job.

    With `was_told`, a lost database has told of the run, so channels that are up to date skip it.
    """
    job = await registry.job_of(tx, run)
    have_heard = await problems.up_to_date(tx, job.key) if job and was_told else []
    await problems.save(tx, await _of_clean_ups(tx, run), now)
    if job:
        await _count_for(tx, health.after(job, run), run, now)
    if await problems.of_kinds(tx, "stuck", "fault"):
        await note_warnings(tx, now)
    for channel in have_heard:
        await problems.assume_told(tx, job.key if job else "", now, only=channel)
    if (failed := await runs.deciding_attempt(tx, run)) is not run:
        await count(tx, failed, now, was_told=was_told)
    return job is not None


async def note_warnings(tx: Writer, now: float) -> None:
    known = await problems.of_kinds(tx, "stuck", "fault")
    await problems.save(tx, await of_open_runs(tx, known, now), now)


async def of_open_runs(db: Reader, known: list[Problem], now: float) -> list[Problem]:
    """A step's trouble is its pipeline's, and runs that overlap have one problem between them."""
    ours = {
        (each.subject, each.key): each
        for each in known
        if each.key in (rules.STUCK, rules.TRANSCRIPT)
    }
    found: list[Problem] = []
    for run in await runs.with_warnings(db):
        found += rules.of_an_open_run(*await subject_of(db, run), run, now)
    changed: dict[tuple[str, str], Problem] = {}
    for new in sorted(found, key=_least_pressing_first):
        old = ours.get((new.subject, new.key), new)
        kept = replace(old, reason=new.reason, run=new.run, run_id=new.run_id, facts=new.facts)
        changed[new.subject, new.key] = kept
    for place in ours.keys() - changed:
        warned = await runs.by_number(db, ours[place].run or 0)
        latest = warned and await runs.latest_attempt(db, warned)
        whole = warned and await runs.latest_attempt(db, await runs.root_of(db, warned))
        goes_on = bool(whole and (whole.is_open or whole.next_attempt))  # It may be yet to rebuild.
        changed[place] = rules.no_longer_warned(ours[place], latest, goes_on, now)
    return [*changed.values()]


def _least_pressing_first(problem: Problem) -> tuple[int, int]:
    return -rules.WHY_STUCK.index(problem.facts.get("why", "slow")), -(problem.run or 0)


async def subject_of(db: Reader, run: Run) -> tuple[str, str]:
    """The key and the name of the job that a run is part of."""
    root = await runs.root_of(db, run)
    key = await registry.key_of(db, root)
    return key, root.line or (root.run_id if root.action in (EXEC, SELF_TEST) else key)


async def _count_for(tx: Writer, job: Job, run: Run, now: float) -> None:
    known = await problems.about(tx, job.key)
    changed: list[Problem] = []
    if run.state != "cancelled":
        # As of its end: a failure that is found a day late has yet to be heard of.
        changed += rules.by_its_results(job, known, run.completed_at or now, run)
    if run.state != "cancelled" or run.was_skipped:
        changed += rules.no_longer_late(job, known, run)
    if run.state == "completed":
        changed += rules.shrunk(job, known, run)
    if usual.is_small(run) and run.number > job.sizes_from:
        job = replace(job, usual_bytes=run.usual_bytes)
    if any(each.kind == "clean-up" and each.since == run.completed_at for each in known):
        changed = [replace(each, raised_by=run.number) for each in changed]  # It heads a new alert.
    await problems.save(tx, changed, now)
    if job.kind != "one-off" or run.state == "failed":
        await jobs.put(tx, job)
    elif run.state == "completed":
        await jobs.drop(tx, job.key)


async def _of_clean_ups(tx: Writer, run: Run) -> list[Problem]:
    changed: list[Problem] = []
    if run.state == "completed":
        changed += rules.cleaned_up(await problems.of_kinds(tx, "clean-up"), run)
    if run.clean_up_time:
        subject, name = await subject_of(tx, run)
        known, plan = await problems.about(tx, subject), await steps.with_children(tx, run.number)
        changed += rules.clean_ups(subject, name, known, run, plan)
    return changed
