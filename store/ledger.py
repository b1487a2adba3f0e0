"""The work ledger: entries, their events and evidence, and what is still to be sent for them."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any, Literal

from store import pruning
from store.database import Reader, Writer
from store.outbox import UNDELIVERED

EntryState = Literal["planned", "active", "stalled", "failed", "completed", "cancelled"]
Mode = Literal["every", "eta", "hybrid"]
StallCause = Literal["checkpoint", "gone", "reported"]
ProgressKind = Literal["deliverable", "file", "online", "version", "blocker"]
Baseline = dict[str, Any]
"""What a watch last saw. All kinds may have `gone` or `unknown`; the rest is the kind's own."""

OPEN = ("planned", "active", "stalled")
SUBJECT = "work:"
"""With an entry's number, the subject of its notices."""
SEEN = "seen"
SEEN_KEPT = 50
LABELS = (
    *("id", "state", "cycle", "role", "target"),
    *("session_ref", "liveness_method", "recovery_plan"),
)
TIMES = ("started_at", "updated_at", "checkpoint_at")
"""With `LABELS`, the fields that an entry shares with the older ledger's file."""

_OPEN = f"state IN {OPEN}"


@dataclass(frozen=True, slots=True)
class Stall:
    cause: StallCause
    watch: str | None = None
    """The watch whose process or session cannot be found."""


@dataclass(frozen=True, slots=True)
class Promise:
    goal: str
    deliverable: str
    due_at: float
    reason: str | None = None


@dataclass(frozen=True, slots=True)
class Supervision:
    """The terms on which an entry is checked for progress, and how its checks stand."""

    mode: Mode
    progress: list[ProgressKind]
    escalate_after: int
    every: float
    since: float
    checked_at: float
    nudge_action: str | None = None

    code: str | None = None
    stagnant: int = 0
    nudged: str | None = None
    """The code that the agent was last told."""
    reached: bool | None = None
    """Whether any nudge since the last progress got through. None until one has an outcome."""
    promises: int = 0
    """How many promises were made since the last progress."""
    escalations: int = 0
    heard: list[str] = field(default_factory=list)
    """The ids of the session's latest messages, so that none is heard twice."""

    # What has come in since the last check.
    seen: list[ProgressKind] = field(default_factory=list)
    evidence: list[str] = field(default_factory=list)
    only_talked: bool = False

    @property
    def is_escalated(self) -> bool:
        return self.stagnant > self.escalate_after


@dataclass(frozen=True, slots=True)
class OwnerWait:
    """A keyboard session waits for its owner."""

    cause: Literal["start", "permission", "answer", "interrupt", "turn", "error"]
    since: float
    rings: bool
    """The owner is still to be told."""
    turn_took: float | None = None
    clock_moved: float = 0
    """By how much the wall clock has jumped since, through a sleep or by being set."""

    @property
    def is_a_dialog(self) -> bool:
        return self.cause in ("permission", "answer")


@dataclass(frozen=True, slots=True)
class KeyboardSession:
    """An agent's session at the keyboard, as its hooks have told it."""

    sent_at: float
    """When the hook with its latest event was started."""
    turn_began_at: float | None = None
    wait: OwnerWait | None = None
    """Set while it is the owner's move."""
    transcript: str | None = None
    forgotten_at: float | None = None
    """When its entry is closed, unless another event comes."""


@dataclass(frozen=True, slots=True)
class Entry:
    number: int
    id: str
    state: EntryState
    cycle: str
    role: str
    target: str
    session_ref: str
    liveness_method: str
    recovery_plan: str
    started_at: float
    updated_at: float
    checkpoint_at: float
    interval: float
    public: bool = False

    boot: str | None = None
    tick_zero: float = 0.0
    """The wall clock less the tick. Within one boot, it grows by the time that is slept."""
    watches: dict[str, Baseline] = field(default_factory=dict)
    excused: list[str] = field(default_factory=list)
    """Watches that were gone when the entry was revived, and so do not stall it again."""
    has_proof: bool = False
    """The entry has had checked evidence."""
    cautions: list[str] = field(default_factory=list)
    """The kinds of all the cautions that its evidence has had."""
    stalls: int = 0
    stall: Stall | None = None
    promise: Promise | None = None
    supervision: Supervision | None = None
    imported: dict[str, Any] | None = None
    """For an imported entry, the fields that we have no use for."""
    session: KeyboardSession | None = None
    revision: int = 0

    @property
    def owner_wait(self) -> OwnerWait | None:
        return self.session.wait if self.session and self.is_open else None

    @property
    def is_open(self) -> bool:
        return self.state in OPEN


@dataclass(frozen=True, slots=True)
class EntryEvent:
    entry: int
    at: float
    kind: str
    note: str
    evidence: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Evidence:
    text: str
    standing: Literal["checked", "old", "unverified", "blocker"]
    """What is old passed its check, but was there before the entry and proves no progress."""
    source: Literal["given", "seen", "said"] = "given"
    """Handed in, seen by a watch, or said in the agent's session."""
    mark: str = ""
    """A digest of what was found, by which a repeat is recognised."""
    counts_as: list[ProgressKind] = field(default_factory=list)
    entry: int = 0
    at: float = 0.0
    """When it came about. If that is not known, when it was taken in."""
    cautions: list[str] = field(default_factory=list)
    """For a run, the kinds of its cautions."""


@dataclass(frozen=True, slots=True)
class Dispatch:
    """A nudge or a stall report that is still to be sent. Its table is `work_errands`."""

    entry: int
    at: float
    kind: str
    facts: dict[str, Any]
    id: int | None = None
    begun_at: float | None = None
    """A send has begun, so the message may have arrived."""


def split_watch(watch: str) -> tuple[str, str]:
    """Return a watch's kind and its target."""
    kind, _, target = watch.partition(":")
    return kind, target


async def add(tx: Writer, entry: Entry) -> None:
    await tx.insert("work", entry)


async def swap(tx: Writer, before: Entry, after: Entry) -> bool:
    """Write the changed fields, unless the entry has changed or ended since it was read."""
    names = [f.name for f in fields(Entry) if getattr(before, f.name) != getattr(after, f.name)]
    changes = "".join(f"{name} = ?, " for name in names)
    return bool(
        await tx.change(
            f"UPDATE work SET {changes}revision = revision + 1"
            f" WHERE number = ? AND revision = ? AND {_OPEN}",
            *(getattr(after, name) for name in names),
            *(before.number, before.revision),
        )
    )


async def note(tx: Writer, event: EntryEvent) -> None:
    """Add an event. Of several "seen" in a row only the last stays, or they would fill the disk."""
    if event.kind == SEEN:
        await tx.change(
            "DELETE FROM work_events WHERE kind = ?"
            " AND id = (SELECT max(id) FROM work_events WHERE entry = ?)",
            *(SEEN, event.entry),
        )
    await tx.insert("work_events", event)


async def keep(tx: Writer, piece: Evidence) -> None:
    again = "at = excluded.at, standing = excluded.standing, mark = excluded.mark"
    await tx.insert("work_evidence", piece, on_conflict=f"DO UPDATE SET {again}")
    if piece.source == SEEN:
        await tx.change(
            "DELETE FROM work_evidence WHERE id IN (SELECT id FROM work_evidence"
            " WHERE entry = ? AND source = ? ORDER BY at DESC LIMIT -1 OFFSET ?)",
            *(piece.entry, SEEN, SEEN_KEPT),
        )


async def events(db: Reader, number: int) -> list[EntryEvent]:
    return await db.all(EntryEvent, "FROM work_events WHERE entry = ? ORDER BY id", number)


async def evidence(db: Reader, number: int) -> list[Evidence]:
    return await db.all(Evidence, "FROM work_evidence WHERE entry = ? ORDER BY at, id", number)


async def as_json(
    db: Reader, entry: Entry, format_time: Callable[[float], str | None]
) -> dict[str, Any]:
    """The entry with its history, for `--json` and `export`. No field may change or go."""
    return {
        **(entry.imported or {}),
        **{name: getattr(entry, name) for name in LABELS},
        **{name: format_time(getattr(entry, name)) for name in TIMES},
        "evidence": [*dict.fromkeys(piece.text for piece in await evidence(db, entry.number))],
        "events": [
            {"time": format_time(e.at), "kind": e.kind, "note": e.note, "evidence": e.evidence}
            for e in await events(db, entry.number)
        ],
    }


async def last_number(db: Reader) -> int:
    return int(await db.value("SELECT seq FROM sqlite_sequence WHERE name = 'work'") or 0)


async def by_number(db: Reader, number: int) -> Entry | None:
    return await db.one(Entry, "FROM work WHERE number = ?", number)


async def by_id(db: Reader, entry_id: str) -> Entry | None:
    return await db.one(Entry, "FROM work WHERE id = ?", entry_id)


async def of_session(db: Reader, session_ref: str) -> Entry | None:
    """The latest entry that an agent's hooks have made for this session."""
    sql = "FROM work WHERE session_ref = ? AND session IS NOT NULL ORDER BY number DESC"
    return await db.one(Entry, sql, session_ref)


async def still_open(db: Reader) -> list[Entry]:
    return await db.all(Entry, f"FROM work INDEXED BY work_open WHERE {_OPEN} ORDER BY number")


async def everything(db: Reader) -> list[Entry]:
    return await db.all(Entry, "FROM work ORDER BY number")


async def latest_ended(db: Reader, limit: int) -> list[Entry]:
    return await db.all(
        Entry, f"FROM work WHERE NOT {_OPEN} ORDER BY updated_at DESC LIMIT ?", limit
    )


async def add_dispatch(tx: Writer, dispatch: Dispatch) -> None:
    await tx.insert("work_errands", dispatch)


async def dispatches(db: Reader) -> list[Dispatch]:
    return await db.all(Dispatch, "FROM work_errands ORDER BY id")


async def begin_dispatch(tx: Writer, dispatch: Dispatch, at: float) -> bool:
    """The service and a terminal may both come for a dispatch. Only one gets True."""
    sql = "UPDATE work_errands SET begun_at = ? WHERE id = ? AND begun_at IS NULL"
    return bool(await tx.change(sql, at, dispatch.id))


async def end_dispatch(tx: Writer, dispatch: Dispatch) -> bool:
    return bool(await tx.change("DELETE FROM work_errands WHERE id = ?", dispatch.id))


async def forget_ended(tx: Writer, before: float, limit: int) -> int:
    """Delete old entries that have ended, unless a notice about one is undelivered."""
    is_old = (
        "updated_at < ? AND state IN ('failed', 'completed', 'cancelled') AND NOT EXISTS"
        f" (SELECT 1 FROM outbox WHERE subject = '{SUBJECT}' || number AND {UNDELIVERED})"
    )
    return await pruning.forget_rows(tx, "work", is_old, before, limit)


async def skip_what_was_due(tx: Writer, now: float) -> None:
    """Drop every dispatch, and give each entry that has not stalled a whole interval."""
    await tx.change("DELETE FROM work_errands")
    await tx.change(
        "UPDATE work SET checkpoint_at = max(checkpoint_at, ? + interval), boot = NULL,"
        " revision = revision + 1 WHERE state IN ('planned', 'active')",
        now,
    )
