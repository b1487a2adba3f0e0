"""For a run that is under way: /cancel, and the buttons that extend it or answer its question."""

from actions.base.owner_paths import with_timeout
from actions.jobs.schedules import StatusReport
from actions.runs import questions
from actions.runs.notices import Card
from bot.app import App
from bot.chat.control import controlled_run
from bot.chat.registry import Command, MenuLine
from bot.chat.replies import Ask, Remark, Reply
from bot.delivery.compose import Draft, reader
from bot.texts import replies
from bot.texts.message import Message
from store import runs
from store.outbox import Notice


class WhichRun(Notice, kind="which_run"):
    skip: int


@Command("cancel", MenuLine(40, "stop a run"), most_words=1, has_effect=True, plain_button=True)
async def _cancel(app: App, ask: Ask) -> Reply:
    if ask.subject is None:
        if await runs.still_open(app.store.read):
            return Reply(WhichRun(ask.skip))
        # There, each run of a machine has its button.
        return Reply(
            StatusReport() if (fleet := await app.fleet()) and fleet.runs else Remark("no runs")
        )
    run = await controlled_run(app, ask)
    if not run.is_open:
        return Reply(Card("ended"), run)
    await app.runner.cancel(run, ask.who)
    return Reply(Card(while_open="stopping"), run)


@reader(WhichRun)
async def _word(d: Draft, which: WhichRun) -> Message:
    return replies.which_run(await runs.still_open(d.app.store.read), "cancel", which.skip)


@Command("extend", most_words=1, can_be_typed=False)
async def _extend(app: App, ask: Ask) -> Reply:
    run = await controlled_run(app, ask)
    if not run.is_open:
        return Reply(Card("ended"), run)
    await app.runner.extend(run, ask.who, ask.key)
    return Reply(Card(while_open="extending"), run)


@Command("answer", most_words=3, can_be_typed=False)
async def _answer(app: App, ask: Ask) -> Reply:
    run, (*_, word) = await controlled_run(app, ask), ask.words
    # A hub's terminal names no question, and means the one that is open.
    question = ask.words[2] if ask.words[3:] else None
    run = run if question else await questions.asker(app.store.read, run)
    catalogue = app.settings.catalogue
    await with_timeout(questions.answer, app.folder(run), run, word, catalogue, question)
    return Reply(Remark("answered"), leaves_buttons=True)
