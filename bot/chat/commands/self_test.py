"""/self_test: starts the built-in action."""

from actions.catalogue.catalogue import SELF_TEST
from bot.app import App
from bot.chat.control import start
from bot.chat.registry import Command, MenuLine
from bot.chat.replies import Ask, Reply
from bot.chat.rights import permitted


@Command("self-test", MenuLine(1, "test a run", comes_first=True), has_effect=True)
async def _self_test(app: App, ask: Ask) -> Reply:
    launch = app.settings.catalogue.launch(permitted(app, ask, SELF_TEST))
    return await start(app, ask, launch, ask.key)
