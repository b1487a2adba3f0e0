"""/help, and Telegram's own /start."""

from actions.base.refusal import Refusal
from bot.app import App
from bot.chat.parsing import keyword
from bot.chat.registry import Command, MenuLine, menu
from bot.chat.replies import Ask, Reply
from bot.chat.rights import is_an_operator
from bot.delivery.compose import Draft, reader
from bot.texts import replies
from bot.texts.message import Message
from store.outbox import Notice


class Help(Notice, kind="help"):
    for_a_viewer: bool = False
    whole: bool = False


_MENU = MenuLine(100, "the commands", comes_first=True)


@Command("help", _MENU, most_words=1, plain_button=True, only_looks=True)
async def _help(app: App, ask: Ask) -> Reply:
    if ask.subject is not None and keyword(ask.subject) != "all":
        raise Refusal("Unexpected word", "help takes only the word all after it.", ask.subject)
    return Reply(Help(not is_an_operator(app, ask), whole=ask.subject is not None))


@Command("start", most_words=1, only_looks=True)  # A link to the bot may carry a word.
async def _start(app: App, ask: Ask) -> Reply:
    return Reply(Help(not is_an_operator(app, ask)))


@reader(Help)
async def _word(d: Draft, asked: Help) -> Message:
    listed = await menu(d.app, asked.for_a_viewer, asked.whole)
    del listed["help"]
    return replies.usage(listed, asked.for_a_viewer, asked.whole)
