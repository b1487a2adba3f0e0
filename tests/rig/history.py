"""A job's past, recorded through the real transactions with no worker to wait for."""

from dataclasses import replace

from actions.base import clock
from actions.health import registry, usual
from actions.runs import reconciler
from actions.runs.judge import Verdict
from store import jobs, runs
from store.cause import Cause
from store.runs import Ending
from tests.rig.records import a_run

STATES = {"P": "completed", "F": "failed", "C": "cancelled"}


async def remember(store, job, results, seconds=(), *, sizes=(), every=3600):
    """`results` are oldest first, as in "PPFC". Each took its `seconds`, or else ten.

    `sizes` are those of their proof files.
    """
    action, *choices = job.split(" ", 1)
    seconds, sizes, now = iter(seconds), iter(sizes), clock.now().at
    async with store.write() as tx:
        for place, result in enumerate(results):
            number, at = await runs.last_number(tx) + 1, now - every * (len(results) - place)
            named = {"run_id": f"{action}-{number}", "action": action, "choices": choices}
            run = a_run(number, job_key=job, triggered_at=at, started_at=at, **named)
            reason = "exit 3" if result == "F" else None
            ending = Ending(STATES[result], Cause.EXIT, at + next(seconds, 10), reason)
            if size := next(sizes, None):
                ending, known = replace(ending, proof_bytes=size), await registry.job_of(tx, run)
                successes = await jobs.successes(tx, known, usual.WINDOW)
                run = usual.with_norms(run, known, successes, warns=True)
            await runs.add(tx, run)
            await reconciler.record(tx, run, Verdict(ending=ending, was_told=True))
