"""Writes every run out, replacing only what is an earlier state of the same run."""

import json
import os
from pathlib import Path

from actions.base import atomic
from actions.base.owner_files import UnreadableFile
from actions.base.refusal import Refusal
from actions.legacy import record
from actions.legacy.ledger_file import export_ledger
from actions.legacy.record import FileOutcome, FileResult
from actions.runs import reconciler
from actions.runs.folder import RunFolder
from store import runs
from store.database import Store
from store.runs import Run

_PAGE = 200


async def export_runs(store: Store, target: Path) -> list[FileOutcome]:
    if os.path.lexists(target) and not target.is_dir():
        raise Refusal("Not a folder", "Name a folder, or one to be made.", str(target))
    target.mkdir(mode=0o700, parents=True, exist_ok=True)
    await reconciler.reconcile(store, await runs.live(store.read), mark_failed=False)
    outcomes, last = [], 0
    while page := await runs.after(store.read, last, _PAGE):
        outcomes += [_export_one(store, run, target.resolve()) for run in page]
        last = page[-1].number
    return outcomes + await export_ledger(store.read, target)


def _export_one(store: Store, run: Run, target: Path) -> FileOutcome:
    file, log = target / f"{run.run_id}.json", target / f"{run.run_id}.log"
    ours = record.of(run, f"{target.name}/{log.name}")
    there = _run_in(file)
    if there and record.are_one_run(there, run):
        # An imported run's files may be the older runner's own, and hold more than we took in.
        in_the_way = file if run.imported and there.imported not in (ours, run.imported) else None
    else:
        in_the_way = next(filter(os.path.lexists, (file, log)), None)
    if in_the_way:
        why = f"{in_the_way.name} is there already and differs: move it, or export elsewhere"
        return FileOutcome(file.name, "skipped", run.run_id, why)

    result: FileResult = "unchanged"
    # The record goes first: after a crash, it is what shows that the log beside it is ours.
    if there is None or there.imported != ours:
        atomic.write(file, f"{json.dumps(ours, indent=2, sort_keys=True)}\n".encode())
        result = "updated"
    source, note = RunFolder.of(store.folder, run.number).transcript, None
    if not source.is_file():
        fate = "was pruned by its action's keep" if run.is_pruned else "is gone"
        note = f"{file.name}: its transcript {fate}, so no log was written"
    elif not (run.imported and os.path.lexists(log)):
        output = source.read_bytes()
        if not (log.is_file() and log.read_bytes() == output):
            atomic.write(log, output)
            result = "updated"
    return FileOutcome(file.name, result if there else "added", run.run_id, note)


def _run_in(file: Path) -> Run | None:
    try:
        return record.read(file) if file.is_file() else None
    except UnreadableFile:
        return None
