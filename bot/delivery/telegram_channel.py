"""Telegram as a channel: it gets every notice, in the right chat, at a pace that it allows."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from actions.base import clock
from actions.base.durations import worded
from actions.jobs.control import Quieted
from actions.problems import faults
from actions.problems.faults import ALERT_CHAT, BROKEN_AFTER, DELIVERY
from bot.app import App
from bot.delivery import api, keyboard
from bot.delivery.api import Api
from bot.delivery.audience import Audience
from bot.delivery.channel import Channel, ChannelError, Parcel, Place, Receipt, Turn
from bot.delivery.compose import is_upload
from bot.delivery.pacing import Pacer, RetryState
from bot.settings.tables import TELEGRAM
from bot.texts.message import Message
from store.database import Writer
from store.outbox import StoredNotice

REPLY_WAITS_FOR = 3
"""At most this many other messages."""


class TelegramChannel(Channel[Place]):
    name = TELEGRAM

    def __init__(
        self,
        app: App,
        telegram: Api,
        audience: Audience,
        only_looks: Callable[[Sequence[str]], bool] = lambda words: False,
    ) -> None:
        """`only_looks` says which buttons a viewer's own chat gets."""
        self._only_looks = only_looks
        self._store = app.store
        self._api = telegram
        self._audience = audience
        self._pacer = Pacer()
        self.retries = RetryState()
        self.works = True
        self._has_a_reply = False
        self._sent_before_a_reply = 0

    async def in_turn(self, pending: list[StoredNotice]) -> list[StoredNotice]:
        pending = self.retries.in_turn(pending)
        self.works = not (pending and await faults.of(self._store.read, DELIVERY))
        self._has_a_reply = any(map(_is_a_reply, pending))
        if self._sent_before_a_reply >= REPLY_WAITS_FOR:
            pending.sort(key=lambda notice: not _is_a_reply(notice))
        return pending

    def turn_of(self, notice: StoredNotice, now: float) -> Turn[Place] | None:
        if (place := self._place_for(notice, now)) is None:
            return None
        can_wait = notice.message_id is not None and not _is_a_reply(notice)
        paced = self._pacer.ready_at(place.chat, leave_one=can_wait or is_upload(notice))
        return Turn(place, max(paced, self.retries.ready_at(notice, place)))

    def gets_alerts(self, place: Place) -> bool:
        return place == self._audience.alert_place

    async def pack(self, parcel: Parcel[Place]) -> Parcel[Place]:
        first, chat, buttons = parcel.first, parcel.place.chat, parcel.message.buttons
        if self._audience.is_a_viewer(chat):
            buttons = [button for button in buttons if self._only_looks(button.words)]
        keys, tokens = keyboard.lay_out(buttons, f"{first.id}.{first.revision}", clock.now().at)
        edits = first.message_id if first.sent_chat == chat else None
        return replace(parcel, edits=edits, keys=keys, tokens=tokens)

    async def send(self, parcel: Parcel[Place]) -> Receipt:
        first, place = parcel.first, parcel.place
        is_ahead = self._has_a_reply and not _is_a_reply(first)
        self._sent_before_a_reply = (self._sent_before_a_reply + 1) * is_ahead
        if parcel.edits and first.kind == keyboard.ButtonsGone.kind:
            await self._api.remove_buttons(place.chat, parcel.edits)
        elif parcel.edits:
            await self._api.edit(place.chat, parcel.edits, parcel.message, parcel.keys)
        else:
            return await self._api.send(place, parcel.message, parcel.keys, first.reply_to)
        return parcel.edits

    def succeeded(self, parcel: Parcel[Place], now: float) -> None:
        self._pacer.spend(parcel.place.chat, now)
        super().succeeded(parcel, now)

    async def failed(self, parcel: Parcel[Place], error: ChannelError, now: float) -> None:
        place = parcel.place
        match error:
            case _ if _is_the_files_fault(parcel, error):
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
            case api.Rejected():
                self.retries.rejected(parcel.notices, place)
                if not (self._has_another_place(parcel.first) and self.retries.blame(place, now)):
                    self.retries.failed(parcel.notices, now)
                self._pacer.spend(place.chat, now)
            case _:
                self.retries.failed(parcel.notices, now)
                self._pacer.spend(place.chat, now)

    def chat_of(self, place: Place) -> int:
        return place.chat

    def gives_way(self, error: ChannelError) -> bool:
        return isinstance(error, api.Rejected | api.ChatClosed)

    async def note_success(self, tx: Writer, parcel: Parcel[Place]) -> None:
        now = clock.now().at
        if self.gets_alerts(parcel.place):
            await faults.note_success(tx, ALERT_CHAT, now)
        if outage := await faults.of(tx, DELIVERY):
            how = f"Delivery is back. It was out for {worded(now - outage.since)}"
            await faults.note_success(tx, DELIVERY, now, how)

    async def note_failure(self, tx: Writer, parcel: Parcel[Place], error: ChannelError) -> None:
        if _is_the_files_fault(parcel, error):
            return
        at, why, now = clock.now().at, str(error), clock.now().tick
        may_be_the_chat = isinstance(error, api.Rejected) and self._has_another_place(parcel.first)
        if isinstance(error, api.ChatClosed) or may_be_the_chat:
            places = self._audience.places
            closed = [place for place in places if self.retries.reopens_at(place) > now]
            if parcel.place == places[0] and parcel.place in closed:
                await faults.note_failure(tx, ALERT_CHAT, why, at, BROKEN_AFTER)
            if closed == places:
                await faults.note_failure(tx, DELIVERY, why, at)
        # A notice counts only its first tries, or one bad notice would be a run of outages.
        elif self.retries.failures(parcel.first) <= BROKEN_AFTER:
            await faults.note_failure(tx, DELIVERY, why, at)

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


async def tell_directly(telegram: Api, places: Sequence[Place], message: Message) -> None:
    """For what the outbox cannot hold: that the store, or delivery itself, has failed."""
    *better, last = places
    for place in better:
        with suppress(api.ChatClosed, api.Rejected, api.Moved):
            await telegram.send(place, message.fitted())
            return
    await telegram.send(last, message.fitted())


def _is_the_files_fault(parcel: Parcel[Place], error: ChannelError) -> bool:
    """A file may be too big for a connection that other messages can still use."""
    return bool(parcel.message.document) and isinstance(error, api.Rejected | api.Unsure)


def _may_go_elsewhere(notice: StoredNotice) -> bool:
    """An edit or a reply has only its own chat."""
    return not notice.message_id and (notice.alert or notice.chat is None)


def _is_a_reply(notice: StoredNotice) -> bool:
    """Whether someone waits for the notice: a new message, or a page in place of another."""
    is_first = notice.message_id is None or not notice.sent_revision
    is_asked_for = notice.kind not in (keyboard.ButtonsGone.kind, Quieted.kind)
    return notice.chat is not None and is_first and is_asked_for and not notice.alert
