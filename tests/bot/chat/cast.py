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


async def fail_runs(store, count=1, action="job"):
    """Record failures through the real transaction, with no worker to wait for."""
    ending = Ending("failed", "exit", clock.now().at, "exit 3", exit_code=3)
    async with store.write() as tx:
        first = await runs.last_number(tx) + 1
        failed = [a_run(number, action) for number in range(first, first + count)]
        for run in failed:
            await runs.add(tx, run)
            await reconciler.record(tx, run, Verdict(ending=ending))
    return [run.run_id for run in failed]
