"""A backlog of one type of notice becomes one message, so that the phone rings once for it."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

from bot.app import App
from bot.delivery.compose import compose, wording_of
from bot.delivery.owed import NewsNotice
from bot.delivery.pacing import BURST
from bot.texts import news, problems
from bot.texts.message import Message
from store import runs
from store.outbox import StoredNotice

CANDIDATES = 100


def type_of(notice: StoredNotice) -> Hashable:
    """Notices of one type may share a digest. A notice with None joins none."""
    wording = wording_of(notice.kind)
    if not wording or wording.stands_alone or notice.chat is not None or notice.message_id:
        return None
    if isinstance(notice, NewsNotice):
        lead, can_join = notice.news.lead, problems.can_join_a_digest(notice.news)
        return (notice.news.says, lead.kind) if can_join else None
    return None if notice.sent_revision else notice.kind


def is_long(backlog: Sequence[StoredNotice]) -> bool:
    first = backlog[0]
    style = problems.style_of(first.news.lead.kind) if isinstance(first, NewsNotice) else None
    return len(backlog) > (1 if style and style.have_one_cause else BURST)


async def digest(app: App, backlog: Sequence[StoredNotice]) -> tuple[Message | None, int]:
    """Return the digest and how many notices it settles. With None, those were all overtaken."""
    if of_problems := [each.news for each in backlog if isinstance(each, NewsNotice)]:
        return problems.digest(of_problems)
    said: list[Message] = []
    taken = 0
    for notice in backlog[:CANDIDATES]:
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
