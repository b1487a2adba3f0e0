"""A backlog of one type of notice becomes one message, so that the phone rings once for it."""

from collections.abc import Sequence
from dataclasses import replace

from bot.app import App
from bot.notify.compose import compose
from bot.notify.wording import WORDINGS
from bot.texts import news
from bot.texts.message import Message
from store import runs
from store.outbox import StoredNotice

CANDIDATES = 100


def can_join(notice: StoredNotice) -> bool:
    wording = WORDINGS.get(notice.kind)
    return bool(wording and not wording.stands_alone and notice.chat is None) and not (
        notice.sent_revision
    )


async def digest(app: App, backlog: Sequence[StoredNotice]) -> tuple[Message | None, int]:
    """Return it with how many of them it settles. With no message, they were all overtaken."""
    own = WORDINGS[backlog[0].kind].digest
    return await (own or _of_headlines)(app, backlog[:CANDIDATES])


async def _of_headlines(app: App, backlog: Sequence[StoredNotice]) -> tuple[Message | None, int]:
    said: list[Message] = []
    taken = 0
    for notice in backlog:
        run = await runs.by_number(app.store.read, notice.run) if notice.run else None
        composed = await compose(app, notice, run, is_alert_place=True)
        if isinstance(composed, Message) and (not said or news.fit_in_one([*said, composed])):
            said.append(composed)
        elif composed is not None:
            break
        taken += 1
    if not said:
        return None, taken
    whole = said[0] if len(said) == 1 else news.headlines(said)
    silent, urgent = all(each.silent for each in said), any(each.urgent for each in said)
    return replace(whole, silent=silent, urgent=urgent), taken
