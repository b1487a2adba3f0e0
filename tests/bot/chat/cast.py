"""The people and the stock runs of the chat tests."""

from actions.base import clock
from actions.runs import reconciler
from actions.runs.judge import Verdict
from store import runs
from store.runs import Ending, Run
from tests.rig.bot_api import OPERATOR

COLLEAGUE = OPERATOR + 1
CREW = range(OPERATOR, OPERATOR + 60)


def labels(message):
    return [button["text"] for button in message.buttons]


def a_run(number, action="job", **fields):
    usual = {
        "run_id": f"{action}-{number}",
        "origin": "terminal",
        "command": "true",
        "triggered_at": clock.now().at,
        "timeout_seconds": 900,
        "heartbeat_interval_seconds": 10,
        "stale_after": 300,
        "stop_grace": 5,
    }
    return Run(number=number, action=action, **usual | fields)


async def fail_runs(store, count=1, action="job", **fields):
    """Record failures through the real transaction, with no worker to wait for."""
    ending = Ending("failed", "exit", clock.now().at, "exit 3", exit_code=3)
    async with store.write() as tx:
        first = await runs.last_number(tx) + 1
        failed = [a_run(number, action, **fields) for number in range(first, first + count)]
        for run in failed:
            await runs.add(tx, run)
            await reconciler.record(tx, run, Verdict(ending=ending))
    return [run.run_id for run in failed]


async def pass_a_run(store, action="job", **fields):
    ending = Ending("completed", "exit", clock.now().at, exit_code=0)
    async with store.write() as tx:
        await runs.add(tx, run := a_run(await runs.last_number(tx) + 1, action, **fields))
        await reconciler.record(tx, run, Verdict(ending=ending))


def job_names(count, stem="job"):
    """They hold no digit, so that a run's id can be told from them."""
    return [stem + "".join(chr(97 + int(digit)) for digit in str(n)) for n in range(count)]


async def fail_jobs(store, names):
    return [run_id for name in names for run_id in await fail_runs(store, action=name)]


def faults_of(machine):
    """By part, each open fault's count of failures and its reason. A brief one is in no view."""
    sql = "SELECT name, failures, reason FROM problems WHERE kind = 'fault' AND ended_at IS NULL"
    return {name: (failures, reason) for name, failures, reason in machine.rows(sql)}
