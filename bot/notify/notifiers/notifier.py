"""One `[notify.NAME]` as a channel. It has one place, and can edit nothing."""

import asyncio
from collections.abc import Mapping
from dataclasses import replace

from actions.base import clock
from actions.base.durations import DAY, MINUTE
from actions.base.refusal import Refusal
from actions.runs import service_health
from bot.notify.channel import Channel, Parcel, Receipt, Turn
from bot.notify.errors import ChannelError
from bot.notify.notifiers import orders, selection
from bot.notify.notifiers.orders import Order, SendResult
from bot.notify.retries import RetryState
from bot.notify.wording import is_an_all_clear
from bot.settings.notify import Notify
from bot.texts import channels as texts
from bot.texts.message import Message
from store import deliveries, outbox
from store.database import Store, Writer
from store.outbox import StoredNotice

GIVE_UP_AFTER = DAY
"""For a message that keeps failing here, once Telegram has it."""


class NotifierError(ChannelError):
    def __init__(self, answer: SendResult) -> None:
        super().__init__(answer.why)
        self.may_have_arrived = answer.outcome == "unsure"
        self.is_about_the_message = answer.outcome == "rejected"


def backoff(failures: int) -> float:
    """Longer than Telegram's, since a provider locks an account that keeps failing to log in."""
    return min(5 * MINUTE, 1.3 ** min(failures, 30))


class Notifier(Channel[None]):
    def __init__(self, store: Store, name: str, settings: Notify) -> None:
        self._store = store
        self.name = name
        self.settings = settings
        self.retries = RetryState(backoff)
        self._part = service_health.of_a_channel(name)
        self._in_order = asyncio.Lock()
        """An all-clear must not overtake the alarm, which goes past the outbox."""
        self._at_once: set[int | None] = set()
        self._first_seen: dict[int | None, clock.Moment] = {}

    async def pending(self) -> list[StoredNotice]:
        db = self._store.read
        if not (waiting := await deliveries.waiting(db, self.name)):
            self._first_seen.clear()
            return self.retries.in_turn([])
        records = {notice.id: record for notice, record in waiting}
        drills = await deliveries.of_drills(db, [*records])
        notices = [replace(notice, in_doubt=record.in_doubt) for notice, record in waiting]
        open_alerts = await deliveries.open_alerts(db, self.name)
        chosen = selection.select(notices, self.settings, open_alerts, drills)
        if chosen.to_drop:
            async with self._store.write() as tx:
                for notice in chosen.to_drop:
                    await self.record_dropped(tx, notice)
            return await self.pending()
        if any(records[drill].error is None for drill in drills):
            self.retries.line_is_back()  # Someone is waiting to hear whether it works now.
        self._at_once = chosen.at_once
        return self.retries.in_turn([*map(_as_unsent, chosen.to_send)])

    def turn_of(self, notice: StoredNotice, now: float) -> Turn[None]:
        ready_at = self.retries.ready_at(notice, None)
        if notice.id in self._at_once:
            return Turn(None, ready_at)
        first_seen = self._first_seen.setdefault(notice.id, moment := clock.now())
        left = selection.falls_back_in(self.settings, notice.created_at, first_seen, moment.tick)
        return Turn(None, max(ready_at, now + left))

    async def send(self, parcel: Parcel[None]) -> Receipt:
        await self.tell_directly(parcel.message, is_an_all_clear(parcel.first))
        return None

    async def tell_directly(self, message: Message, is_good_news: bool = False) -> None:
        async with self._in_order:
            await tell_directly(self.settings, message, is_good_news)

    async def failed(self, parcel: Parcel[None], error: ChannelError, now: float) -> None:
        if isinstance(error, NotifierError) and error.is_about_the_message:
            self.retries.rejected(parcel.notices, None)
            self.retries.failed(parcel.notices, now)
        else:
            self.retries.line_failed(now)

    async def record_doubt(self, tx: Writer, notice: StoredNotice, in_doubt: bool) -> None:
        await deliveries.set_doubt(tx, notice, self.name, in_doubt)

    async def record_sent(self, tx: Writer, parcel: Parcel[None], receipt: Receipt) -> None:
        for notice in parcel.notices:
            await deliveries.settle(tx, notice, self.name, "sent")
            if notice.incident and is_an_all_clear(notice):
                await deliveries.close_alert(tx, self.name, notice.incident)
            elif notice.incident:
                await deliveries.open_alert(tx, self.name, notice.incident)
        await service_health.note_success(tx, self._part)

    async def record_failure(
        self, tx: Writer, parcel: Parcel[None], error: ChannelError, now: float
    ) -> None:
        at = clock.now().at
        await service_health.note_failure(tx, self._part, str(error), at)
        await deliveries.note_error(tx, self.name, str(error))
        for notice in parcel.notices:
            stored = await outbox.by_id(tx, notice.id)
            if stored and stored.sent_revision and at - notice.created_at > GIVE_UP_AFTER:
                await self.record_dropped(tx, notice)

    async def record_dropped(self, tx: Writer, notice: StoredNotice) -> None:
        await deliveries.settle(tx, notice, self.name, "dropped")
        if notice.in_doubt and notice.incident and not is_an_all_clear(notice):
            await deliveries.open_alert(tx, self.name, notice.incident)


async def tell_directly(settings: Notify, message: Message, is_good_news: bool = False) -> None:
    order = Order(settings.url.get_secret_value(), message.fitted().text, is_good_news)
    if (answer := await orders.ask(order)).outcome != "done":
        raise NotifierError(answer)


async def check(channels: Mapping[str, Notify]) -> None:
    """Refuse one that could never send. Nothing is sent to find out."""
    for name, settings in channels.items():
        match (await orders.ask(Order(settings.url.get_secret_value()))).outcome:
            case "not installed":
                raise Refusal(*texts.not_installed(name))
            case "unreadable":
                raise Refusal(*texts.unreadable(name))
            case "no topic":
                raise Refusal(*texts.no_topic(name))
            case "no recipient":
                raise Refusal(*texts.no_recipient(name))


def _as_unsent(notice: StoredNotice) -> StoredNotice:
    """Without what Telegram has made of it, or the chat that it is for there."""
    return replace(notice, chat=None, sent_revision=0, sent_chat=None, message_id=None)
