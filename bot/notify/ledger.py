"""Words the ledger's notices. It reads only the store, so no slow watch can hold up delivery."""

from collections.abc import Sequence

from actions import overview
from actions.base import clock
from actions.ledger import judge
from actions.ledger.change import ENDED, ESCALATED, STALLED
from actions.ledger.outcome import outcome
from bot.app import App
from bot.texts import ledger as texts
from bot.texts.message import Message
from store import ledger
from store.ledger import Stall
from store.outbox import Notice

ANSWER = "work"
KINDS = (ANSWER, STALLED, ESCALATED, ENDED)
DIGESTED = (STALLED, ESCALATED, ENDED)

_ENDED_LISTED = 5


async def compose(app: App, notice: Notice) -> Message:
    db, view, facts, now = app.store.read, app.local_time(), notice.facts, clock.now()
    entry = await ledger.by_number(db, facts.get("entry", 0))
    if entry is None:
        ended = [judge.standing(e, now) for e in await ledger.latest_ended(db, _ENDED_LISTED)]
        return texts.listing([*await overview.standings(db), *ended], view, facts.get("skip", 0))
    if notice.kind == STALLED:
        stall = Stall(facts["cause"], facts["watch"])
        return texts.stalled(entry, stall, facts["checkpoint_at"], view)
    found = outcome(entry, await ledger.evidence(db, entry.number), facts.get("since", 0))
    quotes = app.settings.defaults.share_output != "none"
    if notice.kind == ESCALATED:
        return texts.escalated(entry, found, facts["checks"], quotes, facts.get("unheard", False))
    if notice.kind == ENDED:
        return texts.ended(entry, found, quotes)
    return texts.record(judge.standing(entry, now), found, view, quotes)


async def digest(app: App, backlog: Sequence[Notice]) -> tuple[Message, int]:
    """An entry is not pruned while a notice about it waits."""
    entries = [await ledger.by_number(app.store.read, each.facts["entry"]) for each in backlog]
    return texts.digest([entry for entry in entries if entry], backlog[0].kind)
