"""What the ledger adds to status, check and the metrics: its open and stalled entries."""

from actions.ledger import judge
from actions.runs import service_lock
from bot.ledger import records, texts
from bot.ledger.context import ledger_context
from bot.records import MOST_SHARED, Record
from bot.texts.overview import Section
from bot.views import Examined, Gauge, View
from store import ledger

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
        alerts = [records.alert(self.app, entry) for entry in stalled]
        found_failure = bool(stalled) or any(each.is_overdue for each in work)
        return Examined(texts.checked(work, len(stalled)), alerts, found_failure)

    async def record(self, verb: str, shared: bool) -> Record:
        work = await judge.standings(self.app.store.read)
        if not shared:
            return {"sessions": await records.sessions(self.app, work)}
        listed = await records.sessions(self.app, work[:MOST_SHARED])
        return {"sessions": [{key: each[key] for key in _SHARED} for each in listed]}

    async def gauges(self) -> list[Gauge]:
        work = await judge.standings(self.app.store.read)
        stalled = sum(each.stall is not None for each in work)
        return [
            Gauge("ledger_entries_open", "Open ledger entries, stalled ones too.", len(work)),
            Gauge("ledger_entries_stalled", "Ledger entries that are stalled.", stalled),
        ]


VIEW = LedgerView
