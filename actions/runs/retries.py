"""Follows a known failure with another attempt, in the transaction that records the failure."""

import shutil
from contextlib import suppress
from dataclasses import replace

from actions.base import clock
from actions.base.durations import DAY
from actions.keeper import files
from actions.runs import admission, freezing, launcher, queueing
from actions.runs.folder import STDIN, RunFolder, Spec
from actions.runs.notices import Card
from store import jobs, outbox, queue, runs, steps
from store.cause import Cause
from store.database import Store, Writer
from store.runs import ITS_RETRY, Run

LONGEST_DELAY = DAY

_MAY_HAVE_BEEN_DONE = {Cause.TERMINATED, Cause.SHUTDOWN, Cause.DRIVER, Cause.STOPPED, Cause.GATEWAY}
_NEEDS_A_PERSON = {Cause.UNCONFIRMED, Cause.UNANSWERED, Cause.BUDGET}
_ENDS_A_CYCLE = {Cause.USAGE_LIMIT, Cause.LOGIN, Cause.BAD_KEY}
"""Causes for which a cycle is not retried: it would start over into the same limit."""


async def retry(tx: Writer, store: Store, failed: Run) -> Run | None:
    """Queue another attempt if one is due, and return the failed run linked to it.

    There is none if the disk or the queue is full, or the run's spec is damaged.
    """
    if failed.attempt > failed.retries or not await _is_safe_to_retry(tx, store, failed):
        return None
    if failed.parent and not (
        (parent := await runs.by_number(tx, failed.parent)) and parent.is_open
    ):
        return None
    if await queue.length(tx) >= admission.MOST_WAITING_UNASKED:
        return None
    with suppress(OSError):
        if following := await _prepare_retry(tx, store, failed):
            await runs.add(tx, following)
            await queue.link_retry(tx, failed, following)
            if job := await jobs.get(tx, failed.job_key or ""):
                await jobs.put(tx, replace(job, last_run_id=following.run_id))
            await outbox.pass_on(tx, Card, failed.number, following.number)
            await queueing.pause_with_its_schedule(tx, following)
            return replace(failed, next_attempt=following.number)
    return None


async def _is_safe_to_retry(tx: Writer, store: Store, run: Run) -> bool:
    """Whether the keeper saw the run fail, and nobody cancelled it. So too for its failed steps."""
    evidence = launcher.observe(RunFolder.of(store.folder, run.number))
    if run.state != "failed" or not evidence.result or evidence.cancel_asked:
        return False
    if run.cause in _MAY_HAVE_BEEN_DONE | _NEEDS_A_PERSON:
        return False
    if run.cause in _ENDS_A_CYCLE and not run.needs_place:
        return False
    for step, child in await steps.with_children(tx, run.number):
        if child is None or child.state == "completed" or child.was_skipped:
            continue
        if step.is_a_clean_up:  # Another attempt would hide that it failed.
            return False
        was_cut_short = run.cause == Cause.DEADLINE and child.state == "cancelled"
        if not was_cut_short and not await _is_safe_to_retry(tx, store, child):
            return False
    return True


async def _prepare_retry(tx: Writer, store: Store, failed: Run) -> Run | None:
    earlier = RunFolder.of(store.folder, failed.number)
    if (spec := earlier.read(files.SPEC, Spec)) is None or spec.record is None:
        return None
    # Its action may have been renamed since its spec was written.
    names = {
        "action": failed.action,
        "job_key": failed.job_key,
        "exclusive_key": failed.exclusive_key,
    }
    if (first := runs.from_triggered(spec.record | names)) is None:
        return None
    number, folder = await freezing.new_folder(tx, store, failed.action)
    following = _next_attempt(first, number)
    if spec.keeper.stdin:
        shutil.copy(earlier.path / STDIN, folder.path)
    own = {"run_id": following.run_id, "record": runs.as_triggered(following)}
    lasting = [each for each in failed.report.cautions or () if each.kind == "outside"]
    folder.write(files.SPEC, spec.model_copy(update=own | {"cautions": lasting or None}))
    return following


def _next_attempt(run: Run, number: int) -> Run:
    now = clock.now()
    doubled = min(run.retry_delay * 2 ** (run.attempt - 1), LONGEST_DELAY)
    return replace(
        run,
        number=number,
        run_id=f"{run.action}-{number}",
        request=None,
        attempt=run.attempt + 1,
        first_attempt=run.first_number,
        waiting_for=ITS_RETRY,
        awaited_key=run.exclusive_key,
        exclusive_key=None,
        not_before=now.at + max(run.retry_delay, doubled),
        boot=now.boot,
        triggered_at=now.at,
        triggered_tick=now.tick,
    )
