"""Moves runs in and out, as the older runner's records and logs."""

import json
import os
from dataclasses import dataclass, replace
from pathlib import Path

from actions.base import atomic, clock
from actions.base.owner_files import UnreadableFile
from actions.base.refusal import Refusal
from actions.keeper import files, transcript
from actions.legacy import ledger_file, record
from actions.legacy.record import FileOutcome, FileResult
from actions.runs import reconciler
from actions.runs.folder import Masks, RunFolder
from actions.runs.freezing import new_folder
from store import legacy, runs
from store.database import Store, Writer
from store.runs import Run, Sharing

_PAGE = 200


@dataclass(frozen=True, slots=True)
class ImportSettings:
    """The settings that an imported run comes under."""

    transcript_limit: int
    keep: float
    share_output: Sharing


async def import_runs(store: Store, path: Path, settings: ImportSettings) -> list[FileOutcome]:
    """Import each run in a transaction of its own, so that an interrupted import can go on."""
    outcomes, found = [], []
    for file in _record_files(path):
        if ledger_file.is_ledger(file):
            outcomes += await ledger_file.import_ledger(store, file, settings.keep)
            continue
        try:
            found.append((file, record.read(file)))
        except UnreadableFile as error:
            outcomes.append(FileOutcome(file.name, "skipped", note=str(error)))
    for file, run in sorted(found, key=lambda pair: pair[1].triggered_at):
        try:
            outcomes.append(await _import_one(store, file, run, settings))
        except UnreadableFile as error:
            outcomes.append(FileOutcome(file.name, "skipped", run.run_id, str(error)))
    return outcomes


def _record_files(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    remedy = "Name the older runner's .codex-runs folder, or one record in it."
    if not path.is_dir():
        raise Refusal("No such folder or file", remedy, str(path))
    found = [
        file
        for file in sorted(path.iterdir())
        if file.suffix.lower() == ".json" and not file.name.startswith(".") and file.is_file()
    ]
    if not found:
        raise Refusal("No .json record in that folder", remedy, str(path))
    return found


async def _import_one(store: Store, file: Path, run: Run, settings: ImportSettings) -> FileOutcome:
    if settled := _passed_over(file, run, await runs.by_id(store.read, run.run_id)):
        return settled
    output, note = _output(file, run, settings.transcript_limit)
    result: FileResult
    async with store.write() as tx:
        known = await runs.by_id(tx, run.run_id)  # Another import may have come in between.
        if settled := _passed_over(file, run, known):
            return settled
        if known:
            result = "updated"
            if output:
                atomic.write(RunFolder.of(store.folder, known.number).transcript, output)
            await legacy.update_open_run(tx, replace(run, number=known.number))
        else:
            result = "added"
            await _add(tx, store, replace(run, share_output=settings.share_output), output)
    is_expired = run.completed_at is not None and run.completed_at < clock.now().at - settings.keep
    return FileOutcome(file.name, result, run.run_id, note, run.is_open, is_expired)


def _passed_over(file: Path, run: Run, known: Run | None) -> FileOutcome | None:
    """Why a record is not imported. None for a new run, or for news of an open imported one."""
    if known is None:
        return None
    if not record.is_same_run(known, run):
        why = f"{file.name}: another run has the id {known.run_id}: change run_id in the file"
        return FileOutcome(file.name, "skipped", run.run_id, why)
    if known.imported and known.is_open and _progress(run) > _progress(known):
        return None
    note = None
    if not known.is_open and not run.is_open and run.state != known.state:
        note = f"{file.name} says {run.state}, but the run had ended here as {known.state}"
    return FileOutcome(file.name, "unchanged", run.run_id, note)


def _progress(run: Run) -> tuple[bool, bool, float]:
    return not run.is_open, run.state == "started", run.heartbeat_at or 0


async def _add(tx: Writer, store: Store, run: Run, output: bytes) -> None:
    number, folder = await new_folder(tx, store, run.action)
    folder.write(files.SPEC, Masks(secrets=[]))
    atomic.write(folder.transcript, output)
    await runs.add(tx, replace(run, number=number))


def _output(file: Path, run: Run, limit: int) -> tuple[bytes, str | None]:
    """The run's log, cut as a keeper would have cut it, and a note if any of it is lacking."""
    log = _log_beside(file, run)
    if log is None:
        return b"", f"{file.name}: no log for it in that folder, so its transcript is empty"
    try:
        with log.open("rb") as source:
            size = os.fstat(source.fileno()).st_size
            if size <= limit:
                return source.read(limit), None
            head = source.read(transcript.head_size(limit))
            room = limit - len(head) - len(transcript.GAP % size)
            source.seek(size - room)
            cut = head + transcript.GAP % (size - len(head) - room) + source.read(room)
    except OSError as error:
        raise UnreadableFile(f"cannot read {log.name}: {error.strerror}") from None
    return cut, f"{log.name} is over transcript_limit, so only its head and tail were kept"


def _log_beside(file: Path, run: Run) -> Path | None:
    """A record may come from anywhere, so neither its path nor a link leads out of its folder."""
    folder = file.parent.resolve()
    named = os.path.basename(str((run.imported or {}).get("transcript")))
    for name in (f"{run.run_id}.log", named):
        log = folder / name
        if name.endswith(".log") and os.path.isfile(log) and log.resolve().parent == folder:
            return log
    return None


async def export_runs(store: Store, target: Path) -> list[FileOutcome]:
    """Write every run and the ledger. Only an earlier state of the same run is overwritten."""
    if os.path.lexists(target) and not target.is_dir():
        raise Refusal("Not a folder", "Name a folder, or one to be made.", str(target))
    target.mkdir(mode=0o700, parents=True, exist_ok=True)
    await reconciler.reconcile(store, await runs.live(store.read), mark_failed=False)
    outcomes, last = [], 0
    while page := await runs.after(store.read, last, _PAGE):
        outcomes += [_export_one(store, run, target.resolve()) for run in page]
        last = page[-1].number
    return outcomes + await ledger_file.export_ledger(store.read, target)


def _export_one(store: Store, run: Run, target: Path) -> FileOutcome:
    file, log = target / f"{run.run_id}.json", target / f"{run.run_id}.log"
    ours = record.from_run(run, f"{target.name}/{log.name}")
    there = _run_in(file)
    if there and record.is_same_run(there, run):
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
