"""work self-test: takes one entry through its life, on real files and a throwaway store."""

import asyncio
import tempfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from actions.base import clock
from actions.base.refusal import Refusal
from actions.ledger import operations, polling
from actions.ledger.changes import find
from actions.ledger.context import LedgerContext
from actions.ledger.requests import Checkpoint, NewEntry, Update
from actions.ledger.watch_poller import WatchPoller
from actions.runs.runner import Runner
from store import problems
from store.database import open_store

_ID = "self-test"
_INTERVAL = 60.0


async def run(context: LedgerContext) -> dict[str, bool]:
    """Return each of the ledger's guarantees, and whether it held."""
    with tempfile.TemporaryDirectory(prefix="runvigil-") as folder:
        async with open_store(Path(folder) / "state") as store:
            own = replace(context, runner=Runner(store, context.runner.limits))
            with closing(WatchPoller()) as poller:
                return await _walk(own, poller, Path(folder) / "report.md")


async def _walk(context: LedgerContext, poller: WatchPoller, report: Path) -> dict[str, bool]:
    db, held = context.store.read, {}
    due = clock.now().at + 0.2
    checkpoint = Checkpoint(_INTERVAL, due)
    new = NewEntry(_ID, "Testing", _ID, _ID, checkpoint, "a file", "none", _ID, "planned")
    await operations.start(context, replace(new, watches=[f"file:{report}"]))

    try:
        await operations.update(context, _ID, Update("done", state="completed"))
    except Refusal:
        held["completed needs evidence"] = (await find(db, _ID)).is_open
    else:
        return {"completed needs evidence": False}

    talked = await operations.update(context, _ID, Update("a claim", evidence=["almost done"]))
    held["words do not move the checkpoint"] = talked.checkpoint_at == due

    await asyncio.sleep(max(0, due - clock.now().at) + 0.01)
    [stalled] = await polling.poll_all(context, poller)
    held["past the checkpoint it stalls"] = stalled.state == "stalled"
    await polling.poll_all(context, poller)
    raised = [(each.kind, each.revision) for each in await problems.still_open(db)]
    held["one alert is raised"] = raised == [("stalled", 1)]

    report.write_text("The work.\n")
    [revived] = await polling.poll_all(context, poller)
    held["a watched file revives it"] = revived.state == "active"

    ended = await operations.update(
        context, _ID, Update("done", "completed", evidence=[f"file:{report}"])
    )
    held["with evidence it completes"] = ended.state == "completed"
    return held
