"""Drains the outbox into one channel. A notice is marked only after the channel has taken it."""

import asyncio
import logging
import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from typing import Generic

from bot.app import App
from bot.notify import digests, quiet
from bot.notify.channel import Channel, P, Parcel, Receipt
from bot.notify.compose import compose
from bot.notify.draft import Composed, NotYet
from bot.notify.errors import ChannelError
from bot.notify.pacing import BURST, backoff
from bot.notify.wording import is_upload
from bot.texts import news
from store import button_tokens, runs
from store.errors import StoreError, StoreReplaced
from store.outbox import StoredNotice

IDLE = 30.0

_LOOK_AT_MUTES_EVERY = 2.0

log = logging.getLogger(__name__)


class Delivery(Generic[P]):
    def __init__(self, app: App, channel: Channel[P]) -> None:
        self._app = app
        self._store = app.store
        self._channel = channel
        self._retries = channel.retries
        self.sending = asyncio.Lock()
        self._is_uploading = False

    async def step(self) -> float:
        """Send at most one message. Return how long there is nothing more to do."""
        # Read first: an upload that ends during this step would still be among the pending.
        is_uploading = self._is_uploading
        waiting = await self._channel.pending()
        pending, muted = await quiet.unmuted(self._app, waiting) if waiting else ([], [])
        if muted:
            await self._drop(*muted)
            return 0
        now = time.monotonic()
        soonest = now + (IDLE if len(pending) == len(waiting) else _LOOK_AT_MUTES_EVERY)
        for notice in pending:
            if is_upload(notice) and is_uploading:
                continue
            if (turn := self._channel.turn_of(notice, now)) is None:
                await self._drop(notice)
                return 0
            if turn.at <= now:
                async with self.sending:
                    await self._deliver(notice, turn.place, pending)
                return 0
            soonest = min(soonest, turn.at)
        return soonest - now

    async def _deliver(
        self, notice: StoredNotice, place: P, pending: Sequence[StoredNotice]
    ) -> None:
        backlog = [
            other
            for other in pending
            if other.kind == notice.kind and self._joins_a_digest(other, place)
        ]
        if len(backlog) > BURST and notice in backlog and await self._send_a_digest(backlog, place):
            return
        if is_upload(notice):
            self._is_uploading = True
            self._app.in_background(self._upload(notice, place))
        else:
            await self._deliver_alone(notice, place)

    async def _send_a_digest(self, backlog: Sequence[StoredNotice], place: P) -> bool:
        try:
            message, settled = await digests.digest(self._app, backlog)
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
            self._retries.failed([notice], time.monotonic())
        finally:
            self._is_uploading = False
            self._store.on_commit()

    async def _deliver_alone(self, notice: StoredNotice, place: P) -> None:
        match await self._word(notice, place):
            case None:
                await self._drop(notice)
            case NotYet(seconds):
                self._retries.rest(notice, time.monotonic() + seconds)
            case message:
                await self._send(Parcel([notice], place, message))

    def _joins_a_digest(self, notice: StoredNotice, place: P) -> bool:
        can_join = self._channel.takes_digests and digests.can_join(notice)
        return can_join and not self._retries.is_refused(notice, place)

    async def _word(self, notice: StoredNotice, place: P) -> Composed:
        run = await runs.by_number(self._store.read, notice.run) if notice.run else None
        try:
            if not self._retries.is_refused(notice, place):
                return await compose(self._app, notice, run, self._channel.gets_alerts(place))
        except StoreError:
            raise
        except Exception:
            log.exception("A notice of kind %s could not be worded", notice.kind)
        return news.bare(run, notice.kind)

    async def _send(self, parcel: Parcel[P]) -> None:
        parcel = await self._finished(await self._channel.pack(parcel))
        if parcel.tokens or not parcel.edits:
            # Written first: if we die while sending, whoever sends again must know.
            async with self._store.write() as tx:
                for notice in parcel.notices:
                    await self._channel.record_doubt(tx, notice, not parcel.edits)
                for token in parcel.tokens:
                    await button_tokens.make(tx, token)
        try:
            receipt = await self._channel.send(parcel)
        except ChannelError as error:
            await self._failed(parcel, error)
        else:
            await self._arrived(parcel, receipt)

    async def _finished(self, parcel: Parcel[P]) -> Parcel[P]:
        message = parcel.message
        if not parcel.edits and any(notice.in_doubt for notice in parcel.notices):
            message = message.with_lines(news.POSSIBLE_REPEAT)
        is_hushed = not message.urgent and await quiet.is_hushed(self._app, parcel.notices)
        if parcel.first.sent_revision or is_hushed:  # A revision is an edit, or stands for one.
            message = news.silently(message)
        return replace(parcel, message=message.fitted())

    async def _arrived(self, parcel: Parcel[P], receipt: Receipt) -> None:
        self._channel.succeeded(parcel, time.monotonic())
        # Hold on until it is written down, or the next step would send it again.
        for attempt in count(1):
            try:
                async with self._store.write() as tx:
                    await self._channel.record_sent(tx, parcel, receipt)
                break
            except StoreReplaced:
                break
            except StoreError:
                await asyncio.sleep(backoff(attempt))
        self._channel.recorded(parcel)

    async def _failed(self, parcel: Parcel[P], error: ChannelError) -> None:
        channel, now = self._channel, time.monotonic()
        log.warning("Could not send a %s message by %s: %s", parcel.first.kind, channel.name, error)
        await channel.failed(parcel, error, now)
        async with self._store.write() as tx:
            for notice in parcel.notices:
                await channel.record_doubt(tx, notice, notice.in_doubt or error.may_have_arrived)
            await channel.record_failure(tx, parcel, error, now)

    async def _drop(self, *notices: StoredNotice) -> None:
        async with self._store.write() as tx:
            for notice in notices:
                await self._channel.record_dropped(tx, notice)
