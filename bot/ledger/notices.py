"""Words the ledger's notices. It reads only the store, so no slow watch can hold up delivery."""

from actions.ledger.changes import EntryEnded, EntryNotice, Escalated, SessionWaits
from actions.ledger.judge import EntryOutcome, outcome
from actions.problems.news import News
from bot.app import App
from bot.delivery.compose import Draft, reader
from bot.ledger import texts
from bot.ledger.views import ledger_context
from bot.texts.message import Message
from store import ledger
from store.ledger import Entry, Stall


@reader(Escalated)
async def _escalated(d: Draft, escalated: Escalated) -> Message:
    entry = await _entry(d.app, escalated)
    found = await _outcome(d, entry, escalated.since)
    may_quote = ledger_context(d.app).may_quote
    return texts.escalated(entry, found, escalated.checks, may_quote, escalated.unheard)


@reader(EntryEnded)
async def _ended(d: Draft, ended: EntryEnded) -> Message:
    entry = await _entry(d.app, ended)
    found = await _outcome(d, entry, ended.since)
    return texts.ended(entry, found, ledger_context(d.app).may_quote)


@reader(SessionWaits)
async def _session_waits(d: Draft, waits: SessionWaits) -> Message | None:
    entry = await _entry(d.app, waits)
    wait = entry.owner_wait
    return texts.ring(entry, wait, d.time) if wait and wait.since == waits.since else None


async def _stalled(d: Draft, news: News) -> Message | None:
    facts = news.lead.facts
    entry = await ledger.by_number(d.app.store.read, facts["entry"])
    stall = Stall(facts["cause"], facts["watch"])
    return texts.stalled(entry, stall, facts["checkpoint_at"], d.time) if entry else None


ALERTS = {"stalled": _stalled}


async def _outcome(d: Draft, entry: Entry, since: float) -> EntryOutcome:
    return outcome(entry, await ledger.evidence(d.app.store.read, entry.number), since)


async def _entry(app: App, notice: EntryNotice) -> Entry:
    entry = await ledger.by_number(app.store.read, notice.entry)
    assert entry is not None, "An entry is not pruned while a notice about it waits"
    return entry
