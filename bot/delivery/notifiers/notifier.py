"""One `[notify.NAME]` as a channel. It has one place, and can edit nothing."""

import asyncio
from collections.abc import Mapping

from actions.base import clock, extras
from actions.base.durations import MINUTE
from actions.base.refusal import Refusal
from actions.problems import faults
from bot.delivery.channel import Channel, ChannelError, Parcel, Receipt, Turn
from bot.delivery.notifiers import orders
from bot.delivery.notifiers.orders import Order, SendResult
from bot.delivery.pacing import RetryState
from bot.settings.tables import URL_REMEDY, Notify
from bot.texts.message import Message
from store import deliveries
from store.database import Writer
from store.outbox import StoredNotice

_ENCODE = "and percent-encode signs in a password"


class NotifierError(ChannelError):
    def __init__(self, answer: SendResult) -> None:
        super().__init__(answer.why)
        self.may_have_arrived = answer.outcome == "unsure"
        self.is_about_the_message = answer.outcome == "rejected"


def backoff(failures: int) -> float:
    """Longer than Telegram's, since a provider locks an account that keeps failing to log in."""
    return min(5 * MINUTE, 1.3 ** min(failures, 30))


class Notifier(Channel[None]):
    settings: Notify

    def __init__(self, name: str, settings: Notify) -> None:
        self.name = name
        self.settings = settings
        self.retries = RetryState(backoff)
        self._in_order = asyncio.Lock()
        """An all-clear must not overtake the alarm, which goes past the outbox."""

    def turn_of(self, notice: StoredNotice, now: float) -> Turn[None]:
        return Turn(None, self.retries.ready_at(notice, None))

    async def send(self, parcel: Parcel[None]) -> Receipt:
        await self.tell_directly(parcel.message, parcel.message.text.startswith("✅"))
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

    def gives_way(self, error: ChannelError) -> bool:
        return True

    async def note_success(self, tx: Writer, parcel: Parcel[None]) -> None:
        await faults.note_success(tx, faults.of_a_channel(self.name), clock.now().at)

    async def note_failure(self, tx: Writer, parcel: Parcel[None], error: ChannelError) -> None:
        await faults.note_failure(tx, faults.of_a_channel(self.name), str(error), clock.now().at)
        await deliveries.note_error(tx, self.name, str(error))


async def tell_directly(settings: Notify, message: Message, is_good_news: bool = False) -> None:
    order = Order(settings.url.get_secret_value(), message.fitted().text, is_good_news)
    if (answer := await orders.ask(order)).outcome != "done":
        raise NotifierError(answer)


async def check(channels: Mapping[str, Notify]) -> None:
    """Refuse a channel that could never send. Nothing is sent to find out."""
    for name, settings in channels.items():
        match (await orders.ask(Order(settings.url.get_secret_value()))).outcome:
            case "not installed":
                cause = " needs Apprise, which is the extra notify"
                remedy = extras.remedy("notify")
            case "unreadable":
                cause = ".url: Apprise cannot read it"
                remedy = f"Check its scheme and parts, {_ENCODE}. Or {URL_REMEDY}"
            case "no topic":
                cause = ".url names no topic"
                remedy = f"Write ntfys://HOST/TOPIC, or ntfys://TOPIC for ntfy.sh, {_ENCODE}"
            case "no recipient":
                cause = ".url names no recipient that Apprise accepts"
                remedy = "Correct the address, number or channel in it"
            case _:
                continue
        raise Refusal(f"notify.{name}{cause}", remedy)
