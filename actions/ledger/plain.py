"""An entry as plain data. Scripts read these fields in `--json`, so none may change or go."""

from collections.abc import Callable, Sequence
from typing import Any

from store.ledger import Entry, EntryEvent, Evidence

LABELS = (
    "id",
    "state",
    "cycle",
    "role",
    "target",
    "session_ref",
    "liveness_method",
    "recovery_plan",
)
TIMES = ("started_at", "updated_at", "checkpoint_at")


def of(
    entry: Entry,
    pieces: Sequence[Evidence],
    events: Sequence[EntryEvent],
    written: Callable[[float], str | None],
) -> dict[str, Any]:
    return {
        **(entry.imported or {}),
        **{name: getattr(entry, name) for name in LABELS},
        **{name: written(getattr(entry, name)) for name in TIMES},
        "evidence": [*dict.fromkeys(piece.text for piece in pieces)],
        "events": [
            {"time": written(e.at), "kind": e.kind, "note": e.note, "evidence": e.evidence}
            for e in events
        ],
    }
