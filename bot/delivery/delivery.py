"""Sends one channel what it is owed. A notice is marked only after the channel has taken it."""

import asyncio
import logging
from collections.abc import Hashable, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import count
from typing import Generic

from actions.base import clock
from bot.app import App
from bot.delivery.channel import Channel, ChannelError, P, Parcel, Receipt
from bot.delivery.compose import Composed, NotYet, compose, is_upload, wording_of
from bot.delivery.owed import NewsNotice, Owed
from bot.delivery.pacing import BURST, backoff
from bot.texts import news, problems
from bot.texts.message import Message
from store import button_tokens, runs
from store.errors import StoreError, StoreReplaced
from store.outbox import StoredNotice
from store.problems import FRONT

IDLE = 30.0

_TOGETHER = 10.0
"""What would fall back within this goes in the same digest."""
_DIGEST_CANDIDATES = 100

log = logging.getLogger(__name__)


class Delivery(Generic[P]):
    def __init__(self, app: App, channel: Channel[P]) -> None:
        self._app = app
        self._store = app.store
        self._channel = channel
        self._retries = channel.retries
        self._owed = Owed(app.store, channel.name if channel.settings else FRONT)
        self.sending = asyncio.Lock()
        self._is_uploading = False

    async def step(self) -> float:
        """Send at most one message. Return how long there is nothing more to do."""
        # Read first: an upload that ends during this step would still be among the pending.
        is_uploading = self._is_uploading
        due = await self._owed.read(self._channel.settings)
        if due.to_drop:
            await self._drop(*due.to_drop)
            return 0
        if due.has_a_new_drill:
            self._retries.line_is_back()  # Someone is waiting to hear whether it works now.
        pending, now = await self._channel.in_turn(due.to_send), clock.now().tick
        soonest = now + min(IDLE, due.next_mute_end - clock.now().at)
        for notice in pending:
            if is_upload(notice) and is_uploading:
                continue
            if (turn := self._channel.turn_of(notice, now)) is None:
                await self._drop(notice)
                return 0
            if (at := max(turn.at, now + due.waits.get(notice.id, 0))) <= now:
                ready = [each for each in pending if due.waits.get(each.id, 0) <= _TOGETHER]
                async with self.sending:
                    await self._deliver(notice, turn.place, ready)
                return 0
            soonest = min(soonest, at)
        return soonest - now

    async def _deliver(
        self, notice: StoredNotice, place: P, pending: Sequence[StoredNotice]
    ) -> None:
        own = self._channel.takes_digests and digest_type(notice)
        backlog = [
            other
            for other in pending
            if own and digest_type(other) == own and not self._retries.is_refused(other, place)
        ]
        is_long = notice in backlog and _is_worth_a_digest(backlog)
        if is_long and await self._send_a_digest(backlog, place):
            return
        if is_upload(notice):
            self._is_uploading = True
            self._app.in_background(self._upload(notice, place))
        else:
            await self._deliver_alone(notice, place)

    async def _send_a_digest(self, backlog: Sequence[StoredNotice], place: P) -> bool:
        try:
            message, settled = await digest(self._app, backlog)
        except StoreError:
            raise
        except Exception:
            log.exception("A digest of kind %s could not be worded", backlog[0].kind)
            return False
        if message:
            await self._send(Parcel(backlog[:settled], place, message))
        elif settled:
            await self._drop(*backlog[:settled])
        return bool(settled)

    async def _upload(self, notice: StoredNotice, place: P) -> None:
        """A document can take minutes, so it goes beside the other messages."""
        try:
            await self._deliver_alone(notice, place)
        except StoreError:
            self._retries.failed([notice], clock.now().tick)
        finally:
            self._is_uploading = False
            self._store.on_commit()

    async def _deliver_alone(self, notice: StoredNotice, place: P) -> None:
        match await self._word(notice, place):
            case None:
                await self._drop(notice)
            case NotYet(seconds):
                self._retries.rest(notice, clock.now().tick + seconds)
            case message if not await self._owed.has_ended_since(notice):
                await self._send(Parcel([notice], place, message))

    async def _word(self, notice: StoredNotice, place: P) -> Composed:
        run = await runs.by_number(self._store.read, notice.run) if notice.run else None
        try:
            if not self._retries.is_refused(notice, place):
                return await compose(self._app, notice, run, self._channel.gets_alerts(place))
        except StoreError:
            raise
        except Exception:
            log.exception("A notice of kind %s could not be worded", notice.kind)
        return news.bare(run, notice.news.lead if isinstance(notice, NewsNotice) else notice.kind)

    async def _send(self, parcel: Parcel[P]) -> None:
        parcel = await self._finished(await self._channel.pack(parcel))
        if parcel.tokens or not parcel.edits:
            # Written first: if we die while sending, whoever sends again must know.
            async with self._store.write() as tx:
                for notice in parcel.notices:
                    await self._owed.note_doubt(tx, notice, not parcel.edits)
                for token in parcel.tokens:
                    await button_tokens.make(tx, token)
        try:
            receipt = await self._channel.send(parcel)
        except ChannelError as error:
            await self._failed(parcel, error)
        else:
            await self._arrived(parcel, receipt)

    async def _finished(self, parcel: Parcel[P]) -> Parcel[P]:
        message, settings = parcel.message, self._app.settings
        is_new = not (parcel.edits or self._channel.knows_a_repeat)
        if is_new and any(notice.in_doubt for notice in parcel.notices):
            message = message.with_lines(news.POSSIBLE_REPEAT)
        hours, is_hushed = settings.quiet_hours, False
        if hours or settings.front:  # Its hub has quiet hours of its own.
            is_urgent = message.urgent or any([await self._is_urgent(n) for n in parcel.notices])
            time = datetime.fromtimestamp(clock.now().at, settings.zone).time()
            is_hushed = bool(hours and time in hours and not is_urgent)
            message = replace(message, urgent=is_urgent)
        if parcel.first.sent_revision or is_hushed:  # A revision is an edit, or stands for one.
            message = news.silently(message)
        return replace(parcel, message=message.fitted())

    async def _is_urgent(self, notice: StoredNotice) -> bool:
        if isinstance(notice, NewsNotice):
            return self._app.is_urgent(notice.news.lead)
        if (run := await runs.by_number(self._store.read, notice.run or 0)) is None:
            return False
        action = self._app.settings.catalogue.governing(await runs.root_of(self._store.read, run))
        return run.is_a_drill or bool(action and action.urgent)

    async def _arrived(self, parcel: Parcel[P], receipt: Receipt) -> None:
        self._channel.succeeded(parcel, clock.now().tick)
        chat = self._channel.chat_of(parcel.place)
        own = receipt if len(parcel.notices) == 1 else None  # A digest is never edited.
        # Hold on until it is written down, or the next step would send it again.
        for attempt in count(1):
            try:
                async with self._store.write() as tx:
                    for notice in parcel.notices:
                        await self._owed.note_sent(tx, notice, chat, own)
                    await self._channel.note_success(tx, parcel)
                break
            except StoreReplaced:
                break
            except StoreError:
                await asyncio.sleep(backoff(attempt))
        for notice in parcel.notices:
            self._owed.mark_the_runs(notice)

    async def _failed(self, parcel: Parcel[P], error: ChannelError) -> None:
        channel = self._channel
        log.warning("Could not send a %s message by %s: %s", parcel.first.kind, channel.name, error)
        await channel.failed(parcel, error, clock.now().tick)
        async with self._store.write() as tx:
            await channel.note_failure(tx, parcel, error)
            for notice in parcel.notices:
                await self._owed.note_doubt(tx, notice, error.may_have_arrived and not parcel.edits)
                if channel.gives_way(error):
                    await self._owed.give_way(tx, notice)

    async def _drop(self, *notices: StoredNotice) -> None:
        async with self._store.write() as tx:
            for notice in notices:
                await self._owed.drop(tx, notice)


def digest_type(notice: StoredNotice) -> Hashable:
    """Notices of one type may share a digest. A notice with None joins none."""
    wording = wording_of(notice.kind)
    if not wording or wording.stands_alone or notice.chat is not None or notice.message_id:
        return None
    if isinstance(notice, NewsNotice):
        lead, can_join = notice.news.lead, problems.can_join_a_digest(notice.news)
        return (notice.news.says, lead.kind) if can_join else None
    return None if notice.sent_revision else notice.kind


def _is_worth_a_digest(backlog: Sequence[StoredNotice]) -> bool:
    first = backlog[0]
    style = problems.style_of(first.news.lead.kind) if isinstance(first, NewsNotice) else None
    return len(backlog) > (1 if style and style.have_one_cause else BURST)


async def digest(app: App, backlog: Sequence[StoredNotice]) -> tuple[Message | None, int]:
    """Word a backlog as one message, so that the phone rings once for it.

    Return it with how many notices it settles. With None, those were all overtaken.
    """
    if of_problems := [each.news for each in backlog if isinstance(each, NewsNotice)]:
        return problems.digest(of_problems)
    said: list[Message] = []
    taken = 0
    for notice in backlog[:_DIGEST_CANDIDATES]:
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
