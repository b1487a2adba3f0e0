"""The seam between delivery and a way to reach the owner."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from bot.delivery.pacing import RetryState
from bot.settings.tables import Notify
from bot.texts.message import Message
from store.button_tokens import ButtonToken
from store.database import Writer
from store.outbox import StoredNotice

P = TypeVar("P")
"""A place within a channel, such as a chat."""

Receipt = int | None
"""The id of the message, where the channel can edit it."""


class ChannelError(Exception):
    """A message did not get through. The text says why, and holds no secret."""

    may_have_arrived = False
    """If so, the next try says that it is a possible repeat."""


@dataclass(frozen=True, slots=True)
class Place:
    """A Telegram chat, and a topic in it."""

    chat: int
    topic: int | None = None


Keys = Sequence[tuple[str, str]]
"""The label and the callback data of each button."""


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
    """The tokens behind the keys, which must be stored before the message is sent."""

    @property
    def first(self) -> StoredNotice:
        return self.notices[0]


class Channel(ABC, Generic[P]):
    """A way to reach the owner, which takes a worded message and gives a receipt or an error."""

    name: str
    retries: RetryState
    settings: Notify | None = None
    """A notifier has these. The channel that has none is the front."""
    takes_digests = True
    knows_a_repeat = False

    async def in_turn(self, pending: list[StoredNotice]) -> list[StoredNotice]:
        return self.retries.in_turn(pending)

    @abstractmethod
    def turn_of(self, notice: StoredNotice, now: float) -> Turn[P] | None:
        """Return None if the notice has nowhere to go."""

    def gets_alerts(self, place: P) -> bool:
        return True

    async def pack(self, parcel: Parcel[P]) -> Parcel[P]:
        return parcel

    @abstractmethod
    async def send(self, parcel: Parcel[P]) -> Receipt:
        """Send the parcel, or raise a `ChannelError`."""

    def succeeded(self, parcel: Parcel[P], now: float) -> None:
        self.retries.succeeded(parcel.place)

    @abstractmethod
    async def failed(self, parcel: Parcel[P], error: ChannelError, now: float) -> None:
        """Decide when to try again. Called before `note_failure`, whose write may fail."""

    def chat_of(self, place: P) -> int | None:
        return None

    def gives_way(self, error: ChannelError) -> bool:
        """Whether what has met this error may be sent in another way, or in time be given up."""
        return False

    async def note_success(self, tx: Writer, parcel: Parcel[P]) -> None:
        """End the channel's own faults, which `note_failure` opens."""

    async def note_failure(self, tx: Writer, parcel: Parcel[P], error: ChannelError) -> None:
        return
