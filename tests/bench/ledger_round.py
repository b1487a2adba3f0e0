"""Times the service's round over 200 supervised entries, each watching a folder of five files.

Run it from the checkout: .venv/bin/python -m tests.bench.ledger_round
"""

import asyncio
import statistics
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

from actions.ledger import operations, polling
from actions.ledger.context import LedgerContext
from actions.ledger.requests import Checkpoint, NewEntry
from actions.ledger.watch_poller import WatchPoller
from bot.app import open_app
from bot.ledger.views import ledger_context
from bot.settings import loading

ENTRIES = 200
FILES = 5
REPEATS = 11
TEXT = "Line 1 of a report that an agent is writing.\n" * 100


async def measure(context: LedgerContext, home: Path, *, every: float, writes: bool) -> str:
    folders = [home / f"agent-{number}" for number in range(ENTRIES)]
    for folder in folders:
        await operations.supervise(context, folder.name, "every", ["file"], 1000, every)
    times = []
    with closing(WatchPoller()) as poller:
        for repeat in range(REPEATS):
            for folder in folders if writes else ():
                (folder / "0.md").write_text(f"{TEXT}Finding {repeat}.\n")
            await asyncio.sleep(0.02)
            began = time.perf_counter()
            entries = await polling.poll_all(context, poller)
            times.append(time.perf_counter() - began)
    codes = Counter(entry.supervision.code for entry in entries if entry.supervision)
    return f"median {statistics.median(times):.2f} s, slowest {max(times):.2f} s, {dict(codes)}"


async def main(home: Path) -> None:
    (settings := home / "runvigil.toml").write_text('state_dir = "state"\n')
    async with open_app(loading.load(settings)) as app:
        for number in range(ENTRIES):
            (folder := home / f"agent-{number}").mkdir()
            for file in range(FILES):
                (folder / f"{file}.md").write_text(TEXT)
            due = Checkpoint(3600)
            labels = ("Benchmark", "Testing", "a report", "none", due, "files", "none")
            await operations.start(
                ledger_context(app), NewEntry(*labels, folder.name, watches=[f"file:{folder}"])
            )
        print("no check due:", await measure(ledger_context(app), home, every=3600, writes=False))
        print(
            "all checked, no change:",
            await measure(ledger_context(app), home, every=0.01, writes=False),
        )
        print(
            "all checked, all changed:",
            await measure(ledger_context(app), home, every=0.01, writes=True),
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(scratch)))
