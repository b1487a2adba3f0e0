"""The Discard button: removes a run's branches and worktrees, unmerged work only once confirmed."""

from actions.results import cleaning
from bot.app import App
from bot.chat.confirmation import CONFIRM_WITHIN
from bot.chat.control import controlled_run
from bot.chat.registry import Command
from bot.chat.replies import Ask, Reply
from bot.delivery.compose import reader
from bot.texts import results as texts
from bot.texts.message import line, message
from store.outbox import Notice


class DiscardAsked(Notice, kind="discard_asked"):
    what: str
    loss: str
    digest: str


class Discarded(Notice, kind="discarded"):
    what: str


class Kept(Notice, kind="kept"):
    pass


@Command("discard", most_words=1, can_be_typed=False)
async def _discard(app: App, ask: Ask) -> Reply:
    run = await controlled_run(app, ask)
    found = await cleaning.survey(app.store, await cleaning.branches_of(app.store.read, run))
    if found.would_lose_work and ask.approves != found.digest:
        return Reply(DiscardAsked(texts.things(found), texts.loss(found), found.digest), run)
    await cleaning.remove(app.store, found)
    return Reply(Discarded(texts.things(found)), run)


@Command("keep", can_be_typed=False)
async def _keep(app: App, ask: Ask) -> Reply:
    return Reply(Kept())


reader(DiscardAsked)(
    lambda d, n: texts.discard_question(d.run, n.what, n.loss, n.digest, CONFIRM_WITHIN)
)
reader(Discarded)(lambda d, n: texts.discarded(d.run, n.what))
reader(Kept)(lambda d, n: message(line("Nothing was removed.")))
