"""The seam between delivery and a way to reach the owner."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from bot.notify.errors import ChannelError
from bot.notify.place import Keys
from bot.notify.retries import RetryState
from bot.texts.message import Message
from store.button_tokens import ButtonToken
from store.database import Writer
from store.outbox import StoredNotice

P = TypeVar("P")
"""A place within a channel, such as a chat."""

Receipt = int | None
"""The id of the message, where the channel can edit it."""


@dataclass(frozen=True, slots=True)
class Turn(Generic[P]):
    """Where a notice goes next, and not before when, on the monotonic clock."""

    place: P
    at: float


@dataclass(frozen=True, slots=True)
class Parcel(Generic[P]):
    """One message, and the notices that it tells."""

    notices: Sequence[StoredNotice]
    place: P
    message: Message
    edits: int | None = None
    keys: Keys = ()
    tokens: Sequence[ButtonToken] = ()
    """Those behind its keys, which must be stored before it is sent."""

    @property
    def first(self) -> StoredNotice:
        return self.notices[0]


class Channel(ABC, Generic[P]):
    """It takes a worded message and gives a receipt or an error, and it keeps its own record."""

    name: str
    retries: RetryState
    takes_digests = True

    @abstractmethod
    async def pending(self) -> list[StoredNotice]:
        """In the order to send, each with this channel's own record of it."""

    @abstractmethod
    def turn_of(self, notice: StoredNotice, now: float) -> Turn[P] | None:
        """None if it has nowhere to go."""

    def gets_alerts(self, place: P) -> bool:
        return True

    async def pack(self, parcel: Parcel[P]) -> Parcel[P]:
        return parcel

    @abstractmethod
    async def send(self, parcel: Parcel[P]) -> Receipt:
        """Or raise a `ChannelError`."""

    def succeeded(self, parcel: Parcel[P], now: float) -> None:
        self.retries.succeeded(parcel.place)

    @abstractmethod
    async def failed(self, parcel: Parcel[P], error: ChannelError, now: float) -> None:
        """Decide when to try again. This comes before the record, which may fail."""

    @abstractmethod
    async def record_doubt(self, tx: Writer, notice: StoredNotice, in_doubt: bool) -> None: ...

    @abstractmethod
    async def record_sent(self, tx: Writer, parcel: Parcel[P], receipt: Receipt) -> None: ...

    def recorded(self, parcel: Parcel[P]) -> None:
        """For what is noted outside the store, once the transaction is over."""

    @abstractmethod
    async def record_failure(
        self, tx: Writer, parcel: Parcel[P], error: ChannelError, now: float
    ) -> None: ...

    @abstractmethod
    async def record_dropped(self, tx: Writer, notice: StoredNotice) -> None: ...
