"""Asks before an action with `confirm` starts. A yes holds only for the action as it was."""

from actions.base.durations import MINUTE
from actions.base.owner_paths import with_timeout
from actions.base.refusal import Refusal
from bot.app import App
from bot.chat.replies import Ask, Reply
from bot.notify.wording import wording
from bot.texts import replies
from store.outbox import Notice

CONFIRM_WITHIN = 5 * MINUTE


class Confirm(Notice, kind="confirm"):
    words: list[str]
    about: str | None
    digest: str | None


wording(Confirm)(lambda d, n: replies.confirm(n.words, n.about, n.digest, CONFIRM_WITHIN))


async def request(app: App, name: str, words: list[str]) -> Reply:
    about, digest = app.settings.actions[name].description, await _digest(app, name)
    return Reply(Confirm(words, about, digest))


async def check(app: App, ask: Ask, name: str) -> None:
    if ask.approves and ask.approves != await _digest(app, name):
        raise Refusal(f"{name} has changed since I asked", "That confirmation is void. Ask again.")


async def _digest(app: App, name: str) -> str | None:
    return await with_timeout(app.settings.catalogue.declared.digest, name)
