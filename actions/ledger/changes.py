"""One change to an entry with all its consequences: decided with no I/O, then committed as one."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any

from actions.base import clock
from actions.base.clock import Moment
from actions.base.refusal import Refusal
from actions.base.values import as_number
from actions.ledger.judge import adjusted_for_sleep, stalled
from store import ledger, lineage, outbox, problems
from store.codec import Facts
from store.database import Reader, Store, Writer
from store.ledger import Dispatch, Entry, EntryEvent, Evidence, Stall, StallCause
from store.outbox import Notice, StoredNotice


class EntryNotice(Notice):
    entry: int


class StallReport(Facts, kind="stall"):
    cause: StallCause


class Escalated(EntryNotice, kind="work_escalated"):
    since: float
    checks: int
    unheard: bool = False


class EntryEnded(EntryNotice, kind="work_ended"):
    """The entry has ended, or its supervision has."""

    since: float


class SessionWaits(EntryNotice, kind="work_waits"):
    since: float


class Change:
    """An entry as it was read and as it is to be, with the rows that go with that."""

    def __init__(self, entry: Entry, now: Moment, known: Sequence[Evidence] = ()) -> None:
        self.before = entry
        self.entry = adjusted_for_sleep(entry, now)
        self.now, self._tick = now.at, now.tick
        self.known = known
        self.evidence: list[Evidence] = []
        self.events: list[EntryEvent] = []
        self.notices: list[StoredNotice] = []
        self.dispatches: list[Dispatch] = []

    @property
    def has_effect(self) -> bool:
        return self.entry != self.before or bool(self.events or self.evidence)

    def time_of(self, earlier: Moment) -> float:
        """An earlier moment by the wall clock as it is now, which may have jumped since."""
        return self.now - (self._tick - earlier.tick)

    def set(self, **fields: Any) -> None:
        self.entry = replace(self.entry, **fields)

    def supervise(self, **fields: Any) -> None:
        if self.entry.supervision:
            self.set(supervision=replace(self.entry.supervision, **fields))

    def note(self, kind: str, note: str, evidence: Sequence[str] = ()) -> None:
        self.events.append(EntryEvent(self.entry.number, self.now, kind, note, [*evidence]))
        self.set(updated_at=self.now)

    def tell(self, notice: EntryNotice, episode: object, *, alert: bool) -> None:
        subject = f"{ledger.SUBJECT}{notice.entry}"
        self.notices.append(notice.addressed(subject, self.now, str(episode), alert=alert))

    def dispatch(self, what: Facts) -> None:
        self.dispatches.append(Dispatch(self.entry.number, self.now, what.kind, what.as_json()))


async def begin(db: Reader, entry: Entry) -> Change:
    return Change(entry, clock.now(), await ledger.evidence(db, entry.number))


async def commit(tx: Writer, change: Change) -> bool:
    """Write the change. Return False if it is empty, or the entry has changed since it was read."""
    if not change.has_effect or not await ledger.swap(tx, change.before, change.entry):
        return False
    change.set(revision=change.before.revision + 1)
    for piece in change.evidence:
        await ledger.keep(tx, piece)
    for event in change.events:
        await ledger.note(tx, event)
    await record_stall(tx, change.before, change.entry, change.now)
    for notice in change.notices:
        await outbox.post(tx, notice)
    if change.dispatches and _is_unseen_since(change, await lineage.restored_at(tx, change.now)):
        why = "not sent: nothing has been seen of this work since the restore"
        await ledger.note(tx, EntryEvent(change.entry.number, change.now, "dispatch", why))
        return True
    for dispatch in change.dispatches:
        await ledger.add_dispatch(tx, dispatch)
    return True


async def record_stall(tx: Writer, before: Entry, entry: Entry, now: float) -> None:
    """Open or end the entry's problem. One change may both stall the entry and revive it."""
    if not (before.stall or entry.stalls > before.stalls):
        return
    found = replace(stalled(entry, entry.stall or Stall("checkpoint")), since=now)
    known = await problems.about(tx, found.subject) or [found] * (entry.stalls > before.stalls)
    if known and entry.state == "failed":  # That has an alert of its own.
        known = [known[0].ended(now, "It has failed since.", is_set_aside=True)]
    elif known and not entry.stall:
        facts = known[0].facts | {"is_no_good_news": entry.state in ("cancelled", "planned")}
        how = "is active again" if entry.state == "active" else f"is now {entry.state}"
        cautions = entry.cautions if entry.state == "completed" else []
        known = [replace(known[0].ended(now, how), facts=facts).with_cautions(cautions)]
    await problems.save(tx, known, now)


def _is_unseen_since(change: Change, restored_at: float) -> bool:
    """Work that was open in a restored copy may have ended long ago, or have had its nudges."""
    entry, evidence = change.entry, (*change.known, *change.evidence)
    begun_at = max(entry.started_at, entry.supervision.since if entry.supervision else 0)
    return max([begun_at, *(piece.at for piece in evidence)]) < restored_at


@asynccontextmanager
async def changing(store: Store, entry_id: str) -> AsyncIterator[Change]:
    """Change an entry under the write lock, so that concurrent changes all take effect."""
    async with store.write() as tx:
        change = await begin(tx, await find_open(tx, entry_id))
        yield change
        await commit(tx, change)


async def find(db: Reader, word: str) -> Entry:
    """Look an entry up by its id, or by its number alone."""
    entry = await ledger.by_id(db, word)
    if entry is None and (number := as_number(word)) is not None:
        entry = await ledger.by_number(db, number)
    if entry is None:
        raise Refusal("No such ledger entry", "The ledger's status lists the ids.", word)
    return entry


async def find_open(db: Reader, word: str) -> Entry:
    entry = await find(db, word)
    if not entry.is_open:
        raise Refusal(f"{entry.id} is {entry.state}, which is final", "Start a new entry.")
    return entry
