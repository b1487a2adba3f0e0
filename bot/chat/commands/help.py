"""/help, and Telegram's own /start."""

from bot.app import App
from bot.chat.registry import Command, MenuLine, is_an_operator, menu
from bot.chat.replies import Ask, Reply
from bot.notify.draft import Draft
from bot.notify.wording import wording
from bot.texts.message import Message, line, message
from store.outbox import Notice


class Help(Notice, kind="help"):
    for_a_viewer: bool = False


@Command("help", MenuLine(100, "these commands"), only_looks=True)
@Command("start", most_words=1, only_looks=True)  # A link to the bot may carry a word.
async def _help(app: App, ask: Ask) -> Reply:
    return Reply(Help(not is_an_operator(app, ask)))


@wording(Help)
async def _word(d: Draft, asked: Help) -> Message:
    commands = await menu(d.app, asked.for_a_viewer)
    return message(
        line("I report on jobs with evidence. You may look at them.")
        if asked.for_a_viewer
        else line("I run your actions and report with evidence."),
        *(line(f"/{command} – {what}") for command, what in commands.items()),
    )
