"""/help, and Telegram's own /start."""

from bot.app import App
from bot.chat.registry import Command, MenuLine, menu
from bot.chat.replies import Ask, Reply
from bot.notify.draft import Draft
from bot.notify.wording import wording
from bot.texts.message import Message, line, message
from store.outbox import Notice


class Help(Notice, kind="help"):
    pass


@Command("help", MenuLine(100, "these commands"))
@Command("start", most_words=1)  # A link to the bot, such as init's, may carry a word.
async def _help(app: App, ask: Ask) -> Reply:
    return Reply(Help())


@wording(Help)
async def _word(d: Draft, _: Help) -> Message:
    return message(
        line("I start your registered actions and report on them with evidence."),
        *(line(f"/{command} – {what}") for command, what in (await menu(d.app)).items()),
    )
