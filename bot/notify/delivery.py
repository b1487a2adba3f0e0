"""Drains the outbox. A notice is marked only after Telegram has accepted it."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count

from actions.base import clock
from actions.base.durations import HOUR
from actions.health.incidents import RunFailed
from actions.jobs.quieting import Quieted
from actions.runs import service_health
from actions.runs.folder import RunFolder
from bot.app import App
from bot.notify import api, digests, keyboard, quiet
from bot.notify.api import Api, ApiError, Place
from bot.notify.audience import Audience
from bot.notify.compose import compose
from bot.notify.draft import Composed, NotYet
from bot.notify.pacing import BURST, Pacer, backoff
from bot.notify.retries import RetryState
from bot.notify.wording import WORDINGS, wording
from bot.texts import news
from bot.texts.message import Message
from store import button_tokens, outbox, runs
from store.database import Writer
from store.errors import StoreError, StoreReplaced
from store.outbox import Notice, StoredNotice

IDLE = 30.0
GIVE_UP_AFTER = HOUR
"""For a message that Telegram keeps refusing, unless it is an alert."""

REPLY_WAITS_FOR = 3
"""At most this many other messages."""

_LOOK_AT_MUTES_EVERY = 2.0

log = logging.getLogger(__name__)


class Outage(Notice, kind="outage"):
    since: float
    until: float
    why: str


wording(Outage, despite_mutes=True)(lambda d, n: news.outage(n.since, n.until, n.why, d.view))


@dataclass(frozen=True, slots=True)
class Parcel:
    """One message, and the notices that it tells."""

    notices: Sequence[StoredNotice]
    place: Place
    message: Message

    @property
    def first(self) -> StoredNotice:
        return self.notices[0]


class Delivery:
    def __init__(
        self,
        app: App,
        telegram: Api,
        audience: Audience,
        only_looks: Callable[[Sequence[str]], bool] = lambda words: False,
    ) -> None:
        """`only_looks` says which buttons a viewer's own chat gets."""
        self._only_looks = only_looks
        self._app = app
        self._store = app.store
        self._api = telegram
        self._audience = audience
        self._pacer = Pacer()
        self.retries = RetryState()
        self.sending = asyncio.Lock()
        self.works = True
        self._is_uploading = False
        self._sent_before_a_reply = 0

    async def step(self) -> float:
        """Send at most one message. Return how long there is nothing more to do."""
        # Read first: an upload that ends during this step would still be among the pending.
        is_uploading = self._is_uploading
        pending = self.retries.in_turn(await outbox.pending(self._store.read))
        self.works = not pending or "delivery" not in await service_health.faults(self._store.read)
        waiting = len(pending)
        pending, muted = await quiet.unmuted(self._app, pending) if pending else ([], [])
        if muted:
            await self._drop(*muted)
            return 0
        now = time.monotonic()
        soonest = now + (IDLE if len(pending) == waiting else _LOOK_AT_MUTES_EVERY)
        if self._sent_before_a_reply >= REPLY_WAITS_FOR:
            pending.sort(key=lambda notice: not _is_a_reply(notice))
        for notice in pending:
            if _is_upload(notice) and is_uploading:
                continue
            if (place := self._place_for(notice, now)) is None:
                await self._drop(notice)
                return 0
            if (ready_at := self._ready_at(notice, place)) <= now:
                async with self.sending:
                    await self._deliver(notice, place, pending)
                is_ahead = not _is_a_reply(notice) and any(map(_is_a_reply, pending))
                self._sent_before_a_reply = (self._sent_before_a_reply + 1) * is_ahead
                return 0
            soonest = min(soonest, ready_at)
        return soonest - now

    async def tell_directly(self, message: Message) -> None:
        await tell_directly(self._api, self._audience.places, message)

    def _place_for(self, notice: StoredNotice, now: float) -> Place | None:
        audience = self._audience
        places = audience.places
        if chat := (notice.sent_chat if notice.message_id else notice.chat):
            place = Place(audience.current(chat), notice.topic)
            is_a_viewers_answer = audience.is_a_viewer(chat) and not notice.alert and notice.chat
            if audience.may_receive(place.chat) or is_a_viewers_answer:
                places = [place, *places] if _may_go_elsewhere(notice) else [place]
            elif not notice.alert:
                return None
        return min(places, key=lambda place: max(now, self.retries.reopens_at(place)))

    def _has_another_place(self, notice: StoredNotice) -> bool:
        return _may_go_elsewhere(notice) and len(self._audience.places) > 1

    def _ready_at(self, notice: StoredNotice, place: Place) -> float:
        can_wait = notice.message_id is not None and not _is_a_reply(notice)
        turn = self._pacer.ready_at(place.chat, leave_one=can_wait or _is_upload(notice))
        return max(turn, self.retries.ready_at(notice, place))

    async def _deliver(
        self, notice: StoredNotice, place: Place, pending: Sequence[StoredNotice]
    ) -> None:
        backlog = [
            other
            for other in pending
            if other.kind == notice.kind and self._joins_a_digest(other, place)
        ]
        if len(backlog) > BURST and notice in backlog and await self._send_a_digest(backlog, place):
            return
        if _is_upload(notice):
            self._is_uploading = True
            self._app.in_background(self._upload(notice, place))
        else:
            await self._deliver_alone(notice, place)

    async def _send_a_digest(self, backlog: Sequence[StoredNotice], place: Place) -> bool:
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

    async def _upload(self, notice: StoredNotice, place: Place) -> None:
        """A document can take minutes, so it goes beside the other messages."""
        try:
            await self._deliver_alone(notice, place)
        except StoreError:
            self.retries.failed([notice], time.monotonic())
        finally:
            self._is_uploading = False
            self._store.on_commit()

    async def _deliver_alone(self, notice: StoredNotice, place: Place) -> None:
        match await self._word(notice, place):
            case None:
                await self._drop(notice)
            case NotYet(seconds):
                self.retries.rest(notice, time.monotonic() + seconds)
            case message:
                await self._send(Parcel([notice], place, message))

    def _joins_a_digest(self, notice: StoredNotice, place: Place) -> bool:
        return digests.can_join(notice) and not self.retries.is_refused(notice, place)

    async def _word(self, notice: StoredNotice, place: Place) -> Composed:
        run = await runs.by_number(self._store.read, notice.run) if notice.run else None
        try:
            if not self.retries.is_refused(notice, place):
                return await compose(self._app, notice, run, place == self._audience.alert_place)
        except StoreError:
            raise
        except Exception:
            log.exception("A notice of kind %s could not be worded", notice.kind)
        return news.bare(run, notice.kind)

    async def _send(self, parcel: Parcel) -> None:
        first, message, chat = parcel.first, parcel.message, parcel.place.chat
        edited = first.message_id if first.sent_chat == chat else None
        if not edited and any(notice.in_doubt for notice in parcel.notices):
            message = message.with_lines(news.POSSIBLE_REPEAT)
        is_hushed = not message.urgent and await quiet.is_hushed(self._app, parcel.notices)
        if first.sent_revision or is_hushed:  # A revision would be an edit, had it a message.
            message = news.silently(message)
        if self._audience.is_a_viewer(chat):
            allowed = [button for button in message.buttons if self._only_looks(button.words)]
            message = replace(message, buttons=allowed)
        version = f"{first.id}.{first.revision}"
        keys, made = keyboard.lay_out(message.buttons, version, clock.now().at)
        if made or not edited:
            # Written first: if we die while sending, whoever sends again must know.
            async with self._store.write() as tx:
                for notice in parcel.notices:
                    await outbox.set_doubt(tx, notice, not edited)
                for token in made:
                    await button_tokens.make(tx, token)
        try:
            if edited and first.kind == keyboard.ButtonsGone.kind:
                await self._api.remove_buttons(chat, edited)
            elif edited:
                await self._api.edit(chat, edited, message.fitted(), keys)
            sent = edited or await self._api.send(
                parcel.place, message.fitted(), keys, first.reply_to
            )
        except ApiError as error:
            await self._failed(parcel, error)
        else:
            await self._arrived(parcel, sent)

    async def _arrived(self, parcel: Parcel, message_id: int) -> None:
        self._pacer.spend(parcel.place.chat, time.monotonic())
        self.retries.succeeded(parcel.place)
        is_editable = len(parcel.notices) == 1
        # Hold on until it is written down, or the next step would send it again.
        for attempt in count(1):
            try:
                async with self._store.write() as tx:
                    for notice in parcel.notices:
                        own = message_id if is_editable else None
                        await outbox.mark_sent(tx, notice, parcel.place.chat, own)
                    await self._note_success(tx, parcel.place)
                break
            except StoreReplaced:
                break
            except StoreError:
                await asyncio.sleep(backoff(attempt))
        for notice in parcel.notices:
            if notice.kind == RunFailed.kind and notice.run:
                RunFolder.of(self._store.folder, notice.run).mark_told()

    async def _note_success(self, tx: Writer, place: Place) -> None:
        if place == self._audience.alert_place:
            await service_health.note_success(tx, "alert chat")
        if (fault := await service_health.note_success(tx, "delivery")) and fault.is_lasting:
            now = clock.now().at
            outage = Outage(fault.since, now, fault.why)
            await outbox.post(tx, outage.addressed("delivery", now, str(fault.since)))

    async def _failed(self, parcel: Parcel, error: ApiError) -> None:
        first, place, now = parcel.first, parcel.place, time.monotonic()
        log.warning("Could not send a %s message: %s", first.kind, error)
        is_the_files_fault = parcel.message.document and isinstance(
            error, api.Rejected | api.Unsure
        )
        match error:
            case _ if is_the_files_fault:  # It may be too big for the line, which others can use.
                self.retries.rejected(parcel.notices, place)
                self.retries.failed(parcel.notices, now, keeps_its_turn=False)
                self._pacer.spend(place.chat, now)
            case api.RetryAfter():
                self._pacer.hold(place.chat, now + error.seconds)
            case api.Moved() if place.chat == self._audience.alert_place.chat:
                await self._audience.follow(place.chat, error.chat)
            case api.ChatClosed():
                self.retries.close(place, now)
            case api.Unreachable():
                self.retries.line_failed(now)
            case api.Rejected() if self._has_another_place(first):
                self.retries.rejected(parcel.notices, place)
                if not self.retries.blame(place, now):
                    self.retries.failed(parcel.notices, now)
                self._pacer.spend(place.chat, now)
            case _:
                if isinstance(error, api.Rejected):
                    self.retries.rejected(parcel.notices, place)
                self.retries.failed(parcel.notices, now)
                self._pacer.spend(place.chat, now)
        async with self._store.write() as tx:
            for notice in parcel.notices:
                await outbox.set_doubt(tx, notice, notice.in_doubt or isinstance(error, api.Unsure))
            if not is_the_files_fault:
                await self._note_failure(tx, parcel, error)
            if isinstance(error, api.Rejected | api.ChatClosed):
                await self._give_way(tx, first)

    async def _note_failure(self, tx: Writer, parcel: Parcel, error: ApiError) -> None:
        at, why, now = clock.now().at, str(error), time.monotonic()
        may_be_the_chat = isinstance(error, api.Rejected) and self._has_another_place(parcel.first)
        if isinstance(error, api.ChatClosed) or may_be_the_chat:
            places = self._audience.places
            closed = [place for place in places if self.retries.reopens_at(place) > now]
            if parcel.place == places[0] and parcel.place in closed:
                await service_health.note_failure(
                    tx, "alert chat", why, at, service_health.BROKEN_AFTER
                )
            if closed == places:
                await service_health.note_failure(tx, "delivery", why, at)
        # A notice counts only its first tries, or one bad notice would be a run of outages.
        elif self.retries.failures(parcel.first) <= service_health.BROKEN_AFTER:
            await service_health.note_failure(tx, "delivery", why, at)

    async def _give_way(self, tx: Writer, notice: StoredNotice) -> None:
        if notice.message_id:
            await outbox.forget_message(tx, notice)
        elif not notice.alert and clock.now().at - notice.created_at > GIVE_UP_AFTER:
            await outbox.mark_sent(tx, notice, None, None)

    async def _drop(self, *notices: StoredNotice) -> None:
        async with self._store.write() as tx:
            for notice in notices:
                await outbox.mark_sent(tx, notice, notice.sent_chat, notice.message_id)


async def tell_directly(telegram: Api, places: Sequence[Place], message: Message) -> None:
    """For what the outbox cannot hold: that the store, or delivery itself, has failed."""
    *better, last = places
    for place in better:
        with suppress(api.ChatClosed, api.Rejected, api.Moved):
            await telegram.send(place, message.fitted())
            return
    await telegram.send(last, message.fitted())


def _is_upload(notice: StoredNotice) -> bool:
    return notice.kind in WORDINGS and WORDINGS[notice.kind].is_upload


def _may_go_elsewhere(notice: StoredNotice) -> bool:
    """An edit or a reply has only its own chat."""
    return not notice.message_id and (notice.alert or notice.chat is None)


def _is_a_reply(notice: StoredNotice) -> bool:
    """Someone waits for it: a new message, or a page that takes the place of another."""
    is_first = notice.message_id is None or not notice.sent_revision
    is_asked_for = notice.kind not in (keyboard.ButtonsGone.kind, Quieted.kind)
    return notice.chat is not None and is_first and is_asked_for and not notice.alert
