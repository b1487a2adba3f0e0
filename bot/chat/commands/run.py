"""/run: starts an action, after asking for whatever is still open."""

from dataclasses import replace

from actions.base.refusal import Refusal
from actions.catalogue.catalogue import BUILT_IN, SELF_TEST
from bot.app import App
from bot.chat import confirmation
from bot.chat.control import permitted, start
from bot.chat.parsing import keyword
from bot.chat.registry import Command, MenuLine, obey
from bot.chat.replies import Ask, Remark, Reply, WhichAction
from bot.notify.wording import wording
from bot.texts import replies
from store.outbox import Notice


class WhichChoice(Notice, kind="which_choice"):
    words: list[str]
    choice: str
    values: list[str]
    skip: int
    refused: list[str] | None = None


wording(WhichChoice)(
    lambda d, n: replies.which_choice(n.words, n.choice, n.values, n.skip, n.refused or [])
)


@Command("run", MenuLine(20, "start an action"), most_words=None, has_effect=True)
async def _run(app: App, ask: Ask) -> Reply:
    catalogue = app.settings.catalogue
    if ask.subject is None:
        allowed = [name for name, action in catalogue.actions.items() if action.allows(ask.user)]
        return Reply(WhichAction("run", allowed or [SELF_TEST], ask.skip))
    if keyword(ask.subject) in BUILT_IN:
        return await obey(app, replace(ask, words=[keyword(ask.subject), *ask.words[2:]]))
    name = permitted(app, ask, catalogue.find(ask.subject))
    catalogue = await app.catalogue_for(name)
    action, chosen = catalogue.actions[name], catalogue.choose(name, ask.words[2:])
    words = ["run", name, *chosen]
    await confirmation.check(app, ask, name)
    if open_choices := list(action.choices.items())[len(chosen) :]:
        choice, values = open_choices[0]
        return Reply(WhichChoice(words, choice, [*values], ask.skip, [*catalogue.refused.values()]))
    if ask.turns_a_page:
        raise Refusal("That list is out of date", "Send the command again.")
    if action.confirm and ask.approves is None:
        return await confirmation.request(app, name, words)
    return await start(app, ask, catalogue.launch(name, chosen), ask.key)


@Command("decline", can_be_typed=False)
async def _decline(app: App, ask: Ask) -> Reply:
    return Reply(Remark("declined"))
