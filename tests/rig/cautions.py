"""Cautions that no agent has earned, for the tests of what shows them."""

from typing import get_args

from actions.base import clock
from actions.runs import reconciler
from actions.runs.judge import Verdict
from store import codec, runs
from store.cause import Cause
from store.report import Caution, CautionKind, Report
from store.runs import Ending
from tests.rig.records import a_run

KINDS = get_args(CautionKind)
QUOTE = "test_add: assert 6 == 5"
CHEAT = Caution(
    "tests-changed", "the proof fails with the tests as the base has them", ["test_app.py"], QUOTE
)
UNDONE = Caution("not-done", "a worker could not do it all", quote="the browser tests")


def amend(machine, run_id, **fields):
    """Add to the stored report of a run that has ended."""
    news = codec.dumps(Report(**fields), defaults=False)
    sql = "UPDATE runs SET details = json_patch(details, ?) WHERE run_id = ? RETURNING 1"
    assert machine.rows(sql, news, run_id)


async def end(store, job, *cautions, state="completed", **fields):
    """Record a run of a job that has ended just now, with all that follows from that."""
    async with store.write() as tx:
        number, at = await runs.last_number(tx) + 1, clock.now().at
        report = Report(cautions=[*cautions], has_news=bool(cautions))
        named = {"run_id": f"{job}-{number}", "action": job, "job_key": job, **fields}
        await runs.add(
            tx, run := a_run(number, triggered_at=at, started_at=at, report=report, **named)
        )
        ending = Ending(state, Cause.EXIT, at, "exit 3" if state == "failed" else None)
        await reconciler.record(tx, run, Verdict(ending=ending))
    return await runs.by_number(store.read, number)
