"""What the ledger adds to status, check and the metrics, and its JSON."""

from collections.abc import Sequence

from actions.base.clock import plain_number
from actions.ledger import judge
from actions.ledger.context import LedgerContext
from actions.ledger.judge import Standing
from actions.runs import service_lock
from bot.app import App
from bot.ledger import texts
from bot.ledger.settings import WorkSettings
from bot.records import MOST_SHARED, Record
from bot.texts.message import Line
from bot.texts.overview import Section
from bot.texts.times import rfc3339
from bot.views import Examined, Gauge, View
from store import ledger
from store.ledger import Entry

_SHARED = ("id", "state", "effective_state", "started_at", "updated_at", "checkpoint_at")
"""An entry's other fields hold its worker's words, or paths."""


class LedgerView(View):
    async def section(self) -> Section:
        work = await judge.standings(self.app.store.read)
        stalled = [judge.stalled(each.entry, each.stall) for each in work if each.stall]
        return Section(stalled, texts.summary(work), [texts.LIST] if work else [])

    async def refresh(self) -> None:
        entries = await ledger.still_open(self.app.store.read)
        if entries and not service_lock.is_served(self.app.store.folder):
            from actions.ledger import polling  # Late: a verb that only looks must be quick.

            await polling.refresh(ledger_context(self.app), entries)

    async def examine(self, mark_failed: bool) -> Examined:
        stalled = []
        if mark_failed:
            from actions.ledger import polling  # Likewise.

            stalled = await polling.stall_the_overdue(self.app.store)
        work = await judge.standings(self.app.store.read)
        alerts = [_alert(self.app, entry) for entry in stalled]
        found_failure = bool(stalled) or any(each.is_overdue for each in work)
        return Examined(alerts, found_failure)

    async def line_of_a_check(self, alerts: int) -> Line | None:
        return texts.checked(await judge.standings(self.app.store.read), alerts)

    async def record(self, verb: str, shared: bool) -> Record:
        work = await judge.standings(self.app.store.read)
        if not shared:
            return await ledger_record(self.app, work)
        listed = [await _entry_record(self.app, each) for each in work[:MOST_SHARED]]
        return {
            "sessions": [{key: each[key] for key in _SHARED} for each in listed],
            "sessions_left_out": len(work) - len(listed),
        }

    async def gauges(self) -> list[Gauge]:
        work = await judge.standings(self.app.store.read)
        stalled = sum(each.stall is not None for each in work)
        return [
            Gauge("ledger_entries_open", "Open ledger entries, stalled ones too.", len(work)),
            Gauge("ledger_entries_stalled", "Ledger entries that are stalled.", stalled),
        ]


VIEW = LedgerView


def ledger_context(app: App) -> LedgerContext:
    return LedgerContext(app.runner, app.settings.catalogue, app.settings.of(WorkSettings).work)


async def ledger_record(app: App, standings: Sequence[Standing]) -> Record:
    return {"sessions": [await _entry_record(app, each) for each in standings]}


async def _entry_record(app: App, standing: Standing) -> Record:
    """Fields may be added here, and never changed or removed."""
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


def _alert(app: App, entry: Entry) -> str:
    assert entry.stall is not None
    return texts.stalled(entry, entry.stall, entry.checkpoint_at, app.local_time()).fitted().text
