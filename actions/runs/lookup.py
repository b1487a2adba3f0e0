"""Finds the run that a user's word names, in the chat and at the terminal alike."""

import os
from contextlib import suppress
from pathlib import Path

from actions.base.refusal import Refusal, UnknownName
from actions.base.values import as_number
from actions.catalogue.catalogue import SELF_TEST, Catalogue, offer_matches
from actions.keeper import files
from actions.runs import drill, launcher
from actions.runs.folder import RUNS, RunFolder, Spec
from store import jobs, runs
from store.database import Reader
from store.jobs import Job
from store.runs import Run

_BUILT_IN_WITH_RUNS = (SELF_TEST, drill.NAME)


async def find_run(db: Reader, word: str) -> Run:
    """A run by its id, or by its number alone."""
    run = await runs.by_id(db, word)
    if run is None and (number := as_number(word)) is not None:
        run = await runs.by_number(db, number)
    if run is None:
        raise UnknownName(
            "No such run", "Look at status for the ids of open and recent runs.", word
        )
    return run


async def run_or_action(db: Reader, catalogue: Catalogue, word: str) -> Run | str:
    """The run that a word names.

    For an action or a cron line, that is its newest open run or else its latest. If it has no run,
    its name is returned.
    """
    try:
        return await find_run(db, word)
    except Refusal as no_such_run:
        try:
            name = word if word in _BUILT_IN_WITH_RUNS else catalogue.find(word)
        except Refusal:
            if (line := await jobs.line_named(db, word)) is None:
                if as_number(word) is None:
                    lines = [job.name for job in await jobs.everything(db) if job.is_a_line]
                    names = ([name] for name in (*catalogue.actions, *lines))
                    offer_matches(no_such_run.cause, [word], names)
                raise no_such_run from None
            return await of_a_job(db, line) or line.name
    # With `overlap`, the latest may have ended while an earlier one is still there to cancel.
    under_way = [run for run in await runs.still_open(db) if run.action == name]
    if (latest := under_way[-1] if under_way else await runs.latest_of(db, name)) is None:
        return name
    parent = await runs.by_number(db, latest.parent) if latest.parent else None
    return parent if parent and parent.action == name else latest  # A backlog, and not its task.


async def of_a_job(db: Reader, job: Job) -> Run | None:
    """A job's newest open run, or else its latest."""
    under_way = [run for run in await runs.still_open(db) if run.job_key == job.key]
    latest = under_way[-1:] or await jobs.latest_runs(db, job.key, 1)
    return latest[0] if latest else await runs.by_number(db, job.last_result_run or 0)


async def named_run(db: Reader, catalogue: Catalogue, word: str) -> Run:
    if not isinstance(found := await run_or_action(db, catalogue, word), Run):
        raise Refusal(f"{found} has no runs on record", "Start it first.")
    return found


def living_run(state_dir: Path, word: str) -> tuple[str, RunFolder] | None:
    """Without the store, find the newest run with a living keeper by its id, number or action."""
    with suppress(OSError):
        for number in sorted(filter(None, map(as_number, os.listdir(state_dir / RUNS))))[::-1]:
            folder = RunFolder.of(state_dir, number)
            is_kept = not (folder.path / files.RESULT).exists() and launcher.observe(folder).locked
            spec = folder.read(files.SPEC, Spec) if is_kept else None
            if spec and word in (spec.run_id, str(number), spec.job.get("name")):
                return spec.run_id, folder
    return None
