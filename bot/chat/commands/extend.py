"""The Extend button: moves a run's deadline."""

from actions.runs.notices import Card
from bot.app import App
from bot.chat.control import controlled_run
from bot.chat.registry import Command
from bot.chat.replies import Ask, Reply


@Command("extend", most_words=1, can_be_typed=False)
async def _extend(app: App, ask: Ask) -> Reply:
    run = await controlled_run(app, ask)
    if not run.is_open:
        return Reply(Card("ended"), run)
    await app.runner.extend(run, ask.who, ask.key)
    return Reply(Card(while_open="extending"), run)
