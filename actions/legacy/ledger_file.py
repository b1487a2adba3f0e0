"""The older ledger's file (`version: 1`), and moving the ledger in and out of it.

Neither way loses an event that only one side has.
"""

import json
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError

from actions.base import atomic, clock
from actions.base.masking import mask
from actions.base.owner_files import UnreadableFile
from actions.ledger.changes import record_stall
from actions.ledger.evidence import blocker
from actions.ledger.requests import ROLES, USUAL_INTERVAL
from actions.legacy import record
from actions.legacy.record import FileOutcome, FileResult, Instant, LegacyId
from store import ledger
from store.database import Reader, Store, Writer
from store.ledger import LABELS, TIMES, Entry, EntryEvent, EntryState, Evidence, Stall

FILE_NAME = "ledger.json"
SIZE_LIMIT = 50_000_000

LegacyText = Annotated[str, AfterValidator(mask)]
_PER_TRANSACTION = 100


class SessionEvent(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    time: Instant
    kind: str
    note: LegacyText | None = None
    evidence: Sequence[LegacyText] = ()


class Session(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, extra="allow")

    id: LegacyId
    state: EntryState
    cycle: LegacyText
    role: Literal[ROLES]  # type: ignore[valid-type]
    target: LegacyText
    session_ref: LegacyText
    liveness_method: LegacyText
    recovery_plan: LegacyText
    started_at: Instant
    updated_at: Instant
    checkpoint_at: Instant
    evidence: Sequence[LegacyText] = ()
    events: Sequence[SessionEvent] = ()

    def as_entry(self, number: int) -> Entry:
        span = self.checkpoint_at - self.updated_at
        return Entry(
            number,
            interval=span if span > 0 else USUAL_INTERVAL,
            stall=Stall("reported") if self.state == "stalled" else None,
            imported=self.model_extra or {},
            **{name: getattr(self, name) for name in (*LABELS, *TIMES)},
        )

    def as_events(self, number: int) -> list[EntryEvent]:
        return [
            EntryEvent(number, e.time, e.kind, e.note or "", [*e.evidence]) for e in self.events
        ]

    def as_evidence(self, number: int) -> list[Evidence]:
        """A file may come from anywhere, so nothing that it names is looked at."""
        return [
            Evidence(text, "blocker", mark=blocker(text[8:]).mark, entry=number, at=self.updated_at)
            if text.startswith("blocker:")
            else Evidence(text, "unverified", entry=number, at=self.updated_at)
            for text in self.evidence
        ]


def is_ledger(file: Path) -> bool:
    """Goes by the file's beginning, so that a torn or a huge ledger is still recognised."""
    try:
        with file.open("rb") as source:
            head = source.read(4096)
    except OSError:
        return False
    return bool(re.search(rb'"sessions"\s*:', head)) and not re.search(rb'"run_id"\s*:', head)


def read(file: Path) -> list[Any]:
    """Return the sessions unchecked. Each is checked alone, so a bad one spoils no other."""
    whole = record.strict_json(file, SIZE_LIMIT)
    sessions = whole.get("sessions") if isinstance(whole, dict) else None
    if not isinstance(sessions, list) or whole.get("version", 1) != 1:
        raise UnreadableFile(f"{file.name} is not a ledger of version 1 with a list of sessions")
    return sessions


def session_of(written: object, where: str) -> Session:
    try:
        return Session.model_validate(written)
    except ValidationError as error:
        raise UnreadableFile(f"{where}: {record.first_fault(error)}") from None


def is_same_entry(theirs: Session, ours: Entry) -> bool:
    return (theirs.id, int(theirs.started_at)) == (ours.id, int(ours.started_at))


async def import_ledger(store: Store, file: Path, keep: float) -> list[FileOutcome]:
    try:
        written = read(file)
    except UnreadableFile as error:
        return [FileOutcome(file.name, "skipped", note=str(error))]
    outcomes, sessions = [], []
    for place, one in enumerate(written, start=1):
        try:
            sessions.append(session_of(one, f"{file.name}, session {place}"))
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
        there = read(file) if os.path.lexists(file) else []
        places = {session_of(s, FILE_NAME).id: place for place, s in enumerate(there)}
    except UnreadableFile as error:
        return [FileOutcome(FILE_NAME, "skipped", note=f"{error}, move it, or export elsewhere")]
    outcomes = [await _export_one(db, entry, there, places.get(entry.id)) for entry in entries]
    if any(outcome.result in ("added", "updated") for outcome in outcomes):
        whole = json.dumps({"sessions": there, "version": 1}, indent=2, sort_keys=True)
        atomic.write(file, f"{whole}\n".encode())
    return outcomes


async def _import_one(tx: Writer, file: str, session: Session, keep: float) -> FileOutcome:
    known = await ledger.by_id(tx, session.id)
    if known and not is_same_entry(session, known):
        why = f"{file}: another entry has the id {known.id}: change id in the file"
        return FileOutcome(file, "skipped", session.id, why)
    entry = session.as_entry(known.number if known else await ledger.last_number(tx) + 1)
    events = await _new_events(tx, session, entry) if known else session.as_events(entry.number)
    if known is None:
        await ledger.add(tx, entry)
    elif not events:
        return FileOutcome(file, "unchanged", session.id)
    elif known.imported is None or not known.is_open:
        why = f"{file} has later events for {known.id}, which was begun or ended here"
        return FileOutcome(file, "skipped", session.id, why)
    else:
        await ledger.swap(tx, known, later := _updated(known, entry))
        await record_stall(tx, known, later, clock.now().at)
    for event in events:
        await ledger.note(tx, event)
    had = {piece.text for piece in await ledger.evidence(tx, entry.number)} if known else ()
    for piece in session.as_evidence(entry.number):
        if piece.text not in had:
            await ledger.keep(tx, piece)
    is_expired = not entry.is_open and entry.updated_at < clock.now().at - keep
    result: FileResult = "updated" if known else "added"
    return FileOutcome(file, result, session.id, None, entry.is_open, is_expired)


def _updated(known: Entry, later: Entry) -> Entry:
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
    ours = await ledger.as_json(db, entry, record.timestamp)
    if place is None:
        there.append(ours)
        return FileOutcome(FILE_NAME, "added", entry.id)
    if there[place] == ours:
        return FileOutcome(FILE_NAME, "unchanged", entry.id)
    theirs = session_of(there[place], FILE_NAME)
    if not is_same_entry(theirs, entry) or await _new_events(db, theirs, entry):
        why = f"{FILE_NAME} has another or a later {entry.id}: import it, or export elsewhere"
        return FileOutcome(FILE_NAME, "skipped", entry.id, why)
    there[place] = ours
    return FileOutcome(FILE_NAME, "updated", entry.id)


async def _new_events(db: Reader, session: Session, entry: Entry) -> list[EntryEvent]:
    """The file's events that we lack. A "seen" event is replaced by the next, so none counts."""
    ours = {(int(e.at), e.kind, e.note) for e in await ledger.events(db, entry.number)}
    return [
        event
        for event in session.as_events(entry.number)
        if event.kind != ledger.SEEN and (int(event.at), event.kind, event.note) not in ours
    ]
