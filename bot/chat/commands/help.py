"""/help, and Telegram's own /start."""

from bot.app import App
from bot.chat.registry import Command, MenuLine, menu
from bot.chat.replies import Ask, Reply
from bot.chat.rights import is_an_operator
from bot.notify.draft import Draft
from bot.notify.wording import wording
from bot.texts import replies
from bot.texts.message import Message
from store.outbox import Notice


class Help(Notice, kind="help"):
    for_a_viewer: bool = False


@Command("help", MenuLine(100, "this list"), only_looks=True)
@Command("start", most_words=1, only_looks=True)  # A link to the bot may carry a word.
async def _help(app: App, ask: Ask) -> Reply:
    return Reply(Help(not is_an_operator(app, ask)))


@wording(Help)
async def _word(d: Draft, asked: Help) -> Message:
    return replies.usage(await menu(d.app, asked.for_a_viewer), asked.for_a_viewer)
