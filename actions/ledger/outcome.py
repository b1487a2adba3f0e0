"""How supervised work has turned out, in the terms that the operator hears."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from store.ledger import Entry, Evidence

OutcomeKind = Literal["success", "failure", "partial success", "no change"]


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
