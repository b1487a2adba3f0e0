"""The ledger's JSON. Fields may be added here, and never changed or removed."""

from collections.abc import Sequence

from actions.base.clock import plain_number
from actions.ledger.judge import Standing
from bot.app import App
from bot.ledger import texts
from bot.texts.times import rfc3339
from store import ledger
from store.ledger import Entry


async def sessions(app: App, standings: Sequence[Standing]) -> list[dict[str, object]]:
    return [await session(app, standing) for standing in standings]


async def session(app: App, standing: Standing) -> dict[str, object]:
    db, entry = app.store.read, standing.entry
    pieces = await ledger.evidence(db, entry.number)
    promise, supervision, wait = entry.promise, entry.supervision, entry.owner_wait
    return await ledger.as_json(db, entry, rfc3339) | {
        "effective_state": standing.effective_state,
        "status_reason": texts.status_reason(standing, app.local_time()),
        "evidence_standing": {piece.text: piece.standing for piece in pieces},
        "interval_seconds": plain_number(round(entry.interval, 3)),
        "public": entry.public,
        "watches": list(entry.watches),
        "waiting": wait and {"cause": wait.cause, "since": rfc3339(wait.since)},
        "promise": promise
        and {
            "goal": promise.goal,
            "deliverable": promise.deliverable,
            "due_at": rfc3339(promise.due_at),
            "reason": promise.reason,
        },
        "supervision": supervision
        and {
            "mode": supervision.mode,
            "progress": supervision.progress,
            "escalate_after": supervision.escalate_after,
            "every_seconds": plain_number(supervision.every),
            "code": supervision.code,
            "stagnant": supervision.stagnant,
        },
    }


def alert(app: App, entry: Entry) -> str:
    assert entry.stall is not None
    return texts.stalled(entry, entry.stall, entry.checkpoint_at, app.local_time()).fitted().text
