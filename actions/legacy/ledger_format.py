"""The older ledger's file (`version: 1`), and how one of its sessions maps to an entry and back."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError

from actions.base.masking import mask
from actions.base.owner_files import UnreadableFile
from actions.ledger.asks import ROLES, USUAL_INTERVAL
from actions.ledger.evidence import blocker
from actions.ledger.plain import LABELS, TIMES
from actions.legacy import record
from actions.legacy.record import Instant, LegacyId
from store.ledger import Entry, EntryEvent, EntryState, Evidence, Stall

FILE_NAME = "ledger.json"
SIZE_LIMIT = 50_000_000

LegacyText = Annotated[str, AfterValidator(mask)]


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

    def its_events(self, number: int) -> list[EntryEvent]:
        return [
            EntryEvent(number, e.time, e.kind, e.note or "", [*e.evidence]) for e in self.events
        ]

    def its_evidence(self, number: int) -> list[Evidence]:
        """A file may come from anywhere, so nothing that it names is looked at."""
        return [
            Evidence(text, "blocker", mark=blocker(text[8:]).mark, entry=number, at=self.updated_at)
            if text.startswith("blocker:")
            else Evidence(text, "unverified", entry=number, at=self.updated_at)
            for text in self.evidence
        ]


def is_ledger(file: Path) -> bool:
    """By its beginning, so that a torn or a huge one is still named for what it is."""
    try:
        with file.open("rb") as source:
            head = source.read(4096)
    except OSError:
        return False
    return bool(re.search(rb'"sessions"\s*:', head)) and not re.search(rb'"run_id"\s*:', head)


def read(file: Path) -> list[Any]:
    """The sessions as they are written. Each is checked alone, so one bad one spoils no other."""
    whole = record.strict_json(file, SIZE_LIMIT)
    sessions = whole.get("sessions") if isinstance(whole, dict) else None
    if not isinstance(sessions, list) or whole.get("version", 1) != 1:
        raise UnreadableFile(f"{file.name} is not a ledger of version 1 with a list of sessions")
    return sessions


def session(written: object, where: str) -> Session:
    try:
        return Session.model_validate(written)
    except ValidationError as error:
        raise UnreadableFile(f"{where}: {record.first_fault(error)}") from None


def are_one_entry(theirs: Session, ours: Entry) -> bool:
    return (theirs.id, int(theirs.started_at)) == (ours.id, int(ours.started_at))
