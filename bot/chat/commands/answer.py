"""The buttons that answer a run's question."""

from actions.base.owner_paths import with_timeout
from actions.runs import questions
from bot.app import App
from bot.chat.control import controlled_run
from bot.chat.registry import Command
from bot.chat.replies import Ask, Remark, Reply


@Command("answer", most_words=3, can_be_typed=False)
async def _answer(app: App, ask: Ask) -> Reply:
    run, (*_, word) = await controlled_run(app, ask), ask.words
    # A hub's terminal names no question, and means the one that is open.
    question = ask.words[2] if ask.words[3:] else None
    run = run if question else await questions.asker(app.store.read, run)
    catalogue = app.settings.catalogue
    await with_timeout(questions.answer, app.folder(run), run, word, catalogue, question)
    return Reply(Remark("answered"), leaves_buttons=True)
