"""How an entry stands and how its work has turned out: pure functions of the entry and the time."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Literal

from actions.base import clock
from actions.base.clock import JITTER, Moment
from store import ledger
from store.database import Reader
from store.ledger import Entry, EntryState, Evidence, KeyboardSession, Stall
from store.problems import Problem

OutcomeKind = Literal["success", "failure", "partial success", "no change"]


@dataclass(frozen=True, slots=True)
class Standing:
    entry: Entry
    stall: Stall | None
    """Why it is stalled, whether or not that has been recorded yet."""

    @property
    def effective_state(self) -> EntryState:
        return "stalled" if self.stall else self.entry.state

    @property
    def is_overdue(self) -> bool:
        return self.effective_state != self.entry.state


def standing(entry: Entry, now: Moment) -> Standing:
    entry = adjusted_for_sleep(entry, now)
    return Standing(entry, entry.stall or suspicion(entry, now.at))


async def standings(db: Reader) -> list[Standing]:
    """Of the open entries, the stalled first. No watch is read, so this is always quick."""
    now = clock.now()
    found = [standing(entry, now) for entry in await ledger.still_open(db)]
    return sorted(found, key=lambda each: each.stall is None)


def stalled(entry: Entry, stall: Stall) -> Problem:
    reasons = {"checkpoint": "no checked evidence by its checkpoint", "gone": "its worker is gone"}
    facts = {"entry": entry.number, "checkpoint_at": entry.checkpoint_at, **asdict(stall)}
    facts |= {"is_derived": True}
    since = entry.checkpoint_at if stall.cause == "checkpoint" else entry.updated_at
    reason = reasons.get(stall.cause, "reported as stalled")
    return Problem(f"!work {entry.number}", entry.id, "stalled", since, reason, facts=facts)


def suspicion(entry: Entry, now: float) -> Stall | None:
    """Why the entry should stall now, if it should. An unreadable watch proves nothing."""
    if entry.state not in ("planned", "active") or entry.owner_wait:
        return None
    lost = [w for w in gone(entry) if w not in entry.excused and "unknown" not in entry.watches[w]]
    if lost and entry.state == "active":  # Planned work need not have a session yet.
        return Stall("gone", lost[0])
    return Stall("checkpoint") if now >= entry.checkpoint_at else None


def gone(entry: Entry) -> list[str]:
    return [watch for watch, baseline in entry.watches.items() if baseline.get("gone")]


def adjusted_for_sleep(entry: Entry, now: Moment) -> Entry:
    """Move the entry's deadlines by as long as the machine has slept, or its clock was stepped."""
    tick_zero = now.at - now.tick
    slept = tick_zero - entry.tick_zero
    if not entry.is_open or (entry.boot == now.boot and abs(slept) < JITTER):
        return entry
    if entry.boot != now.boot:
        return replace(entry, boot=now.boot, tick_zero=tick_zero)
    promise, supervision, session = entry.promise, entry.supervision, entry.session
    entry = replace(
        entry,
        tick_zero=tick_zero,
        checkpoint_at=entry.checkpoint_at + (min(slept, 0) if entry.stall else slept),
        promise=promise and replace(promise, due_at=promise.due_at + slept),
        supervision=supervision and replace(supervision, checked_at=supervision.checked_at + slept),
        session=session and _moved_session(session, slept),
    )
    return _set_back(entry, -slept) if slept < 0 else entry


def _moved_session(session: KeyboardSession, by: float) -> KeyboardSession:
    wait = session.wait
    return replace(
        session,
        sent_at=session.sent_at + min(by, 0),
        turn_began_at=session.turn_began_at and session.turn_began_at + by,
        forgotten_at=session.forgotten_at and session.forgotten_at + by,
        wait=wait and replace(wait, clock_moved=wait.clock_moved + by),
    )


def _set_back(entry: Entry, by: float) -> Entry:
    """Keep the entry's past in the past, or all that comes next would seem older than it."""
    supervision = entry.supervision
    return replace(
        entry,
        started_at=entry.started_at - by,
        supervision=supervision and replace(supervision, since=supervision.since - by),
        watches={
            watch: baseline | {"at": baseline["at"] - by} if "at" in baseline else baseline
            for watch, baseline in entry.watches.items()
        },
    )


@dataclass(frozen=True, slots=True)
class EntryOutcome:
    result: OutcomeKind
    evidence: list[Evidence]
    """The checked first, and among equals the newest."""
    blockers: list[Evidence]
    """Those that no checked evidence has come after, the newest first."""


def outcome(entry: Entry, pieces: Sequence[Evidence], since: float) -> EntryOutcome:
    checked = [piece.at for piece in pieces if piece.standing == "checked"]
    newest_first = list(reversed(pieces))
    blockers = [
        piece
        for piece in newest_first
        if piece.standing == "blocker" and piece.at >= max(checked, default=0)
    ]
    evidence = [piece for piece in newest_first if piece.standing != "blocker"]
    evidence.sort(key=lambda piece: (piece.standing != "checked", piece.standing != "old"))
    result: OutcomeKind
    if entry.state == "failed":
        result = "failure"
    elif entry.state == "completed":
        result = "success" if checked and not blockers else "partial success"
    else:
        result = "partial success" if any(at > since for at in checked) else "no change"
    return EntryOutcome(result, evidence, blockers)
