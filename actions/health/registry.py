"""Which job a run belongs to, and what that job is called."""

import shlex
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from itertools import count

from actions.catalogue.catalogue import SELF_TEST
from actions.catalogue.launch import EXEC, Launch
from actions.health import usual
from actions.health.labels import label_of
from store import jobs, runs
from store.database import Reader, Writer
from store.jobs import Job
from store.runs import Run

_NAMED = "line:"


def key_of_a_named_line(name: str) -> str:
    return _NAMED + name.lower()


async def note_trigger(tx: Writer, run: Run, launch: Launch) -> Run:
    """The run has come, and brings its job's settings. Return it with what the job knows."""
    line, action = launch.line, launch.action
    run = replace(run, line=line.name) if line and line.name else run
    job = await job_of(tx, run, line.taken if line else ())
    if job is None or job.kind == "one-off":
        return run
    job = replace(job, alert_after=action.alert_after, last_run_id=run.run_id)
    if line is None:
        is_scheduled = action.schedule and run.choices in action.scheduled_choices
        job = replace(job, recurs=bool(is_scheduled) or run.origin in ("schedule", "ledger"))
    elif line.due_at or run.origin == "cron":  # A run by hand leaves the expectation as it is.
        late_at = line.due_at and line.due_at + line.grace
        job = replace(job, recurs=True, due_at=line.due_at, late_at=late_at, not_run=None)
    await jobs.put(tx, job)
    successes = await jobs.successes(tx, job, usual.WINDOW)
    run = usual.frozen_on(run, job, successes, warns=action.warn_unusual)
    run = replace(run, tells_success=action.tell_success and run.origin in ("schedule", "cron"))
    return replace(run, line=job.name) if job.is_a_line else run


async def note_refusal(tx: Writer, draft: Run, launch: Launch, why: str) -> None:
    """Of a cron line. One that is not expected has no grace, and so is late at once."""
    line, now = launch.line, draft.triggered_at
    draft = replace(draft, line=line.name) if line else draft
    if job := await job_of(tx, draft, line.taken if line else ()):
        grace = line.grace if line and line.due_at else 0
        job = job if job.late_at else replace(job, due_at=now, late_at=now + grace)
        await jobs.put(tx, replace(job, not_run=why))


async def job_of(tx: Writer, run: Run, taken: Collection[str] = ()) -> Job | None:
    """Made for its first run. A step counts under its parent, and a drill not at all."""
    if run.parent or run.origin in ("drill", "import"):
        return None
    key = await key_of(tx, run)
    known = await jobs.get(tx, key)
    if run.action not in (EXEC, SELF_TEST):
        return known or Job(key, key, run.action, "action", run.origin in ("schedule", "ledger"))
    if known and known.is_a_line and known.name.lower() not in taken:
        return known
    if key.startswith(_NAMED):
        return known or await _named(tx, key, run, taken)
    if run.origin == "cron" or (known and known.is_a_line):
        name = await _free(tx, run.line or label_of(_argv(run)), taken)
        return replace(known or Job(key, "", EXEC, "line"), name=name, kind="line", recurs=True)
    one_off = known or Job(key, "", run.action, "one-off")
    return replace(one_off, name=run.run_id, last_run_id=run.run_id)


async def key_of(db: Reader, run: Run) -> str:
    """A one-off's is what a later run can share with it: the same test, or its own resumption."""
    if run.job_key or run.action != EXEC:
        return run.job_key or " ".join([run.action, *run.choices])
    while earlier := await runs.resumed_by(db, run):
        run = earlier
    return f"run:{run.number}"


async def _named(tx: Writer, key: str, run: Run, taken: Collection[str]) -> Job:
    """A line that only had this name as its label gives way."""
    name = run.line or key.removeprefix(_NAMED)
    if labelled := await jobs.line_named(tx, name):
        await jobs.put(tx, replace(labelled, name=await _free(tx, name, taken)))
    return Job(key, name, EXEC, "named line", recurs=run.origin == "cron")


async def _free(tx: Writer, label: str, taken: Collection[str]) -> str:
    for number in count(1):
        name = label if number == 1 else f"{label}#{number}"
        if name.lower() not in taken and not await jobs.line_named(tx, name):
            break
    return name


def _argv(run: Run) -> list[str]:
    with suppress(ValueError):
        return shlex.split(run.command)
    return []
