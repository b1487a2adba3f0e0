"""/work: the ledger's entries, or one of them."""

from dataclasses import dataclass

from actions.base import clock
from actions.ledger import judge
from actions.ledger.changes import find
from bot.app import App
from bot.commands.contract import Argument, Command, MenuLine, Request
from bot.commands.results import Live, Result
from bot.ledger import texts
from bot.ledger.views import ledger_context
from bot.texts.message import Message
from store import ledger
from store.ledger import Entry

_ENDED_LISTED = 5


@dataclass
class Work(Live):
    entry: Entry | None
    skip: int

    async def message(self, app: App) -> Message:
        db, now, time = app.store.read, clock.now(), app.local_time()
        if entry := self.entry:
            found = judge.outcome(entry, await ledger.evidence(db, entry.number), 0)
            may_quote = ledger_context(app).may_quote
            return texts.record(judge.standing(entry, now), found, time, may_quote)
        ended = [judge.standing(each, now) for each in await ledger.latest_ended(db, _ENDED_LISTED)]
        return texts.listing([*await judge.standings(db), *ended], time, self.skip)


@Command(
    "work",
    [Argument("ID")],
    MenuLine(60, "the ledger"),
    only_looks=True,
    plain_button=True,
    numbers_are_runs=False,
)
async def work(app: App, request: Request) -> Result:
    entry = None if request.subject is None else await find(app.store.read, request.subject)
    return Work(entry, request.skip, label="work")
