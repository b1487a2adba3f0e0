"""What moves an entry from one state to another, and what does not."""

import os
from collections.abc import Sequence
from dataclasses import replace

from actions.base.durations import HOUR
from actions.base.refusal import Refusal
from actions.ledger import judge
from actions.ledger.changes import Change, EntryEnded, StallReport
from store.ledger import Entry, EntryState, Evidence, Promise, Stall

HEAD_START = HOUR
"""How much older than a new entry its first evidence may be: people often start work first."""
COARSE_CLOCKS = 2.0
"""How much older any other evidence may be, since some file systems round their times."""

_EVIDENCE_PER_CHECK = 10


def take_evidence(change: Change, pieces: Sequence[Evidence], slack: float = COARSE_CLOCKS) -> None:
    """Only what is checked, new and at most `slack` older than the entry moves the checkpoint."""
    for piece in pieces:
        piece = replace(
            piece, entry=change.entry.number, at=min(piece.at or change.now, change.now)
        )
        if piece.standing == "checked" and piece.at < change.entry.started_at - slack:
            piece = replace(piece, standing="old", counts_as=[])
        piece = _without_repeats(piece, [*change.known, *change.evidence])
        if _is_promised(piece, change.entry.promise):
            piece = replace(piece, counts_as=sorted({*piece.counts_as, "deliverable"}))
        if "deliverable" in piece.counts_as:
            change.set(promise=None)
        supervision = change.entry.supervision
        if supervision and piece.counts_as:
            if set(piece.counts_as) & set(supervision.progress):
                change.supervise(promises=0)
            seen = sorted({*supervision.seen, *piece.counts_as})
            texts = [*dict.fromkeys([*supervision.evidence, piece.text])]
            change.supervise(seen=seen, evidence=texts[-_EVIDENCE_PER_CHECK:])
        if piece.counts_as == ["version"] and not (
            supervision and "version" in supervision.progress
        ):
            if piece.source == "seen":
                continue
        elif piece.standing == "checked" and piece.counts_as:
            _advance_checkpoint(change, piece.at)
        if piece.standing == "checked":
            change.set(has_proof=True)
        if piece.cautions:
            change.set(cautions=[*dict.fromkeys([*change.entry.cautions, *piece.cautions])])
        change.evidence.append(piece)


def _advance_checkpoint(change: Change, at: float) -> None:
    """Count from when the work was done, so neither a burst nor a late reading buys time."""
    entry, due = change.entry, at + change.entry.interval
    change.set(checkpoint_at=max(entry.checkpoint_at, due))
    if due <= change.now:
        return
    if entry.state == "stalled":
        change.set(stall=None, excused=judge.gone(entry))
    change.set(state="active")


def stall(change: Change, why: Stall) -> None:
    change.set(state="stalled", stall=why, stalls=change.entry.stalls + 1)
    entry = change.entry
    notes = {
        "checkpoint": "no checked evidence by the checkpoint",
        "gone": f"{why.watch} cannot be found",
        "reported": "reported as stalled",
    }
    change.note("stall", notes[why.cause])
    if entry.public:
        change.dispatch(StallReport(why.cause))


def stall_if_due(change: Change) -> None:
    if why := judge.suspicion(change.entry, change.now):
        stall(change, why)


def declare(change: Change, state: EntryState) -> None:
    """Set the state that a caller names, or refuse it where it needs evidence."""
    entry = change.entry
    if state == "planned" and entry.state != "planned":
        raise Refusal(f"{entry.id} has begun, so it cannot be planned", "Leave --state out.")
    if state == "active":
        refuse_if_stalled(entry)
    if state == "active" and entry.checkpoint_at <= change.now:
        raise Refusal("Active needs a checkpoint that is still to come", "Give a later one.")
    if state == "completed" and all(
        piece.standing == "blocker" for piece in (*change.known, *change.evidence)
    ):
        remedy = "Add --evidence, such as file:PATH, commit:SHA or run:ID."
        raise Refusal("Completed needs evidence", remedy)
    if state == "stalled" and entry.state != "stalled":
        stall(change, Stall("reported"))
    change.set(state=state)
    if not change.entry.is_open:
        _end(change)


def refuse_if_stalled(entry: Entry) -> None:
    if entry.state == "stalled":
        remedy = (
            f"Give new --evidence that can be checked, or run: runvigil work restart {entry.id}"
        )
        raise Refusal(f"{entry.id} is stalled, and words do not revive it", remedy)


def _end(change: Change) -> None:
    entry, has_failed = change.entry, change.entry.state == "failed"
    if entry.supervision or has_failed:
        change.tell(EntryEnded(entry.number, entry.started_at), "end", alert=has_failed)
    change.set(stall=None, promise=None, supervision=None, watches={w: {} for w in entry.watches})


def _without_repeats(piece: Evidence, known: Sequence[Evidence]) -> Evidence:
    """Evidence that is already known counts for nothing, or only as a new version.

    A file's mark is its substance and then its exact content. A git watch's lists its commits.
    """
    words = piece.mark.split()
    alike = [other for other in known if words and words[0] in other.mark.split()]
    for other in alike:
        if set(words) <= set(other.mark.split()):
            at = piece.at if piece.standing == "blocker" else other.at
            return replace(piece, standing=other.standing, counts_as=[], at=at)
    if alike and piece.counts_as and piece.text.startswith("file:"):
        return replace(piece, standing=alike[-1].standing, counts_as=["version"])
    return piece


def _is_promised(piece: Evidence, promise: Promise | None) -> bool:
    """The promise's text is only compared with a name. It never becomes a path."""
    if not promise or "file" not in piece.counts_as or not piece.text.startswith("file:"):
        return False
    name = os.path.basename(piece.text.removeprefix("file:"))
    return name == os.path.basename(promise.deliverable.removeprefix("file:"))
