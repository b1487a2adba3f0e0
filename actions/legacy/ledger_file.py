"""Moves the ledger in and out. Neither way loses an event that only one side has."""

import json
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from actions.base import atomic, clock
from actions.base.owner_files import UnreadableFile
from actions.ledger import plain
from actions.ledger.change import record_its_stall
from actions.legacy import ledger_format, record
from actions.legacy.ledger_format import FILE_NAME, Session
from actions.legacy.outcome import FileOutcome, FileResult
from store import ledger
from store.database import Reader, Store, Writer
from store.ledger import Entry, EntryEvent

_PER_TRANSACTION = 100


async def import_ledger(store: Store, file: Path, keep: float) -> list[FileOutcome]:
    try:
        written = ledger_format.read(file)
    except UnreadableFile as error:
        return [FileOutcome(file.name, "skipped", note=str(error))]
    outcomes, sessions = [], []
    for place, one in enumerate(written, start=1):
        try:
            sessions.append(ledger_format.session(one, f"{file.name}, session {place}"))
        except UnreadableFile as error:
            outcomes.append(FileOutcome(file.name, "skipped", note=str(error)))
    for first in range(0, len(sessions), _PER_TRANSACTION):
        async with store.write() as tx:
            for session in sessions[first : first + _PER_TRANSACTION]:
                outcomes.append(await _import_one(tx, file.name, session, keep))
    return outcomes


async def export_ledger(db: Reader, folder: Path) -> list[FileOutcome]:
    """Sessions in the file that we do not have, or have less of, stay as they are."""
    if not (entries := await ledger.everything(db)):
        return []
    file = folder / FILE_NAME
    try:
        there = ledger_format.read(file) if os.path.lexists(file) else []
        places = {ledger_format.session(s, FILE_NAME).id: place for place, s in enumerate(there)}
    except UnreadableFile as error:
        return [FileOutcome(FILE_NAME, "skipped", note=f"{error}, move it, or export elsewhere")]
    outcomes = [await _export_one(db, entry, there, places.get(entry.id)) for entry in entries]
    if any(outcome.result in ("added", "updated") for outcome in outcomes):
        whole = json.dumps({"sessions": there, "version": 1}, indent=2, sort_keys=True)
        atomic.write(file, f"{whole}\n".encode())
    return outcomes


async def _import_one(tx: Writer, file: str, session: Session, keep: float) -> FileOutcome:
    known = await ledger.by_id(tx, session.id)
    if known and not ledger_format.are_one_entry(session, known):
        why = f"{file}: another entry has the id {known.id}: change id in the file"
        return FileOutcome(file, "skipped", session.id, why)
    entry = session.as_entry(known.number if known else await ledger.last_number(tx) + 1)
    events = await _news(tx, session, entry) if known else session.its_events(entry.number)
    if known is None:
        await ledger.add(tx, entry)
    elif not events:
        return FileOutcome(file, "unchanged", session.id)
    elif known.imported is None or not known.is_open:
        why = f"{file} has later events for {known.id}, which was begun or ended here"
        return FileOutcome(file, "skipped", session.id, why)
    else:
        await ledger.swap(tx, known, later := _caught_up(known, entry))
        await record_its_stall(tx, known, later, clock.now().at)
    for event in events:
        await ledger.note(tx, event)
    had = {piece.text for piece in await ledger.evidence(tx, entry.number)} if known else ()
    for piece in session.its_evidence(entry.number):
        if piece.text not in had:
            await ledger.keep(tx, piece)
    is_expired = not entry.is_open and entry.updated_at < clock.now().at - keep
    result: FileResult = "updated" if known else "added"
    return FileOutcome(file, result, session.id, None, entry.is_open, is_expired)


def _caught_up(known: Entry, later: Entry) -> Entry:
    """The file can end an entry or move its checkpoint. It cannot take back a stall."""
    keeps_its_state = known.state == "stalled" and later.is_open
    return replace(
        known,
        state=known.state if keeps_its_state else later.state,
        stall=known.stall if keeps_its_state else later.stall,
        session_ref=later.session_ref,
        checkpoint_at=later.checkpoint_at,
        updated_at=max(known.updated_at, later.updated_at),
        supervision=known.supervision if later.is_open else None,
    )


async def _export_one(db: Reader, entry: Entry, there: list[Any], place: int | None) -> FileOutcome:
    pieces, events = await ledger.evidence(db, entry.number), await ledger.events(db, entry.number)
    ours = plain.of(entry, pieces, events, record.written)
    if place is None:
        there.append(ours)
        return FileOutcome(FILE_NAME, "added", entry.id)
    if there[place] == ours:
        return FileOutcome(FILE_NAME, "unchanged", entry.id)
    theirs = ledger_format.session(there[place], FILE_NAME)
    if not ledger_format.are_one_entry(theirs, entry) or await _news(db, theirs, entry):
        why = f"{FILE_NAME} has another or a later {entry.id}: import it, or export elsewhere"
        return FileOutcome(FILE_NAME, "skipped", entry.id, why)
    there[place] = ours
    return FileOutcome(FILE_NAME, "updated", entry.id)


async def _news(db: Reader, session: Session, entry: Entry) -> list[EntryEvent]:
    """The file's events that we lack. A sighting gives way to the next, so it is never news."""
    ours = {(int(e.at), e.kind, e.note) for e in await ledger.events(db, entry.number)}
    return [
        event
        for event in session.its_events(entry.number)
        if event.kind != ledger.SEEN and (int(event.at), event.kind, event.note) not in ours
    ]
