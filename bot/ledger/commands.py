"""/work: the ledger's entries, or one of them."""

from actions import overview
from actions.base import clock
from actions.ledger import judge
from actions.ledger.change import find
from bot.app import App
from bot.chat.registry import Command, MenuLine
from bot.chat.replies import Ask, Reply
from bot.delivery.compose import Draft, reader
from bot.ledger import texts as ledger_texts
from bot.ledger.notices import may_quote, outcome_of
from bot.texts.message import Message
from store import ledger
from store.outbox import Notice

_ENDED_LISTED = 5
_MENU = MenuLine(60, "the ledger", shown_if=lambda app: ledger.is_in_use(app.store.read))


class WorkStatus(Notice, kind="work"):
    entry: int = 0
    skip: int = 0


@Command("work", _MENU, most_words=1, plain_button=True, only_looks=True)
async def _work(app: App, ask: Ask) -> Reply:
    if ask.subject is None:
        return Reply(WorkStatus(skip=ask.skip))
    return Reply(WorkStatus((await find(app.store.read, ask.subject)).number))


@reader(WorkStatus)
async def _word(d: Draft, asked: WorkStatus) -> Message:
    db, now = d.app.store.read, clock.now()
    if entry := await ledger.by_number(db, asked.entry):
        found = await outcome_of(d, entry)
        return ledger_texts.record(judge.standing(entry, now), found, d.time, may_quote(d))
    ended = [judge.standing(each, now) for each in await ledger.latest_ended(db, _ENDED_LISTED)]
    return ledger_texts.listing([*await overview.standings(db), *ended], d.time, asked.skip)
